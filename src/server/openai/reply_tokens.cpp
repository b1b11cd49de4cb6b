#include "server/openai/reply_tokens.h"

#include <algorithm>
#include <utility>

#include "chat/text.h"

namespace reprise::server {

void ReplyTokens::add(const std::vector<Choice>& choices) {
  for (const Choice& choice : choices) {
    if (vocabulary_.ends_reply(choice.token)) continue;
    choices_.push_back(choice);
    starts_.push_back(text_.size());
    text_ += vocabulary_.piece(choice.token);
  }
}

// Finds `part` in the text not yet taken. Markup before the part may contain the same letters, as
// "</think>" contains "in". So prefer a match that directly follows the last part, or starts a
// token.
std::size_t ReplyTokens::find(std::string_view part) const {
  const std::size_t first = text_.find(part, taken_bytes_);
  for (std::size_t at = first; at != std::string::npos; at = text_.find(part, at + 1)) {
    const std::size_t token = *std::prev(std::ranges::upper_bound(starts_, at));
    if (at == taken_bytes_ || text_.find_first_not_of(chat::kWhitespace, token) >= at) return at;
  }
  return first;
}

std::vector<Choice> ReplyTokens::take(std::string_view part) {
  if (part.empty()) return {};
  // If `part` is not found, the parser has removed markup from inside it. Then take all tokens so
  // far.
  const std::size_t found = find(part);
  const std::size_t start = found == std::string::npos ? taken_bytes_ : found;
  taken_bytes_ = found == std::string::npos ? text_.size() : found + part.size();
  std::vector<Choice> taken;
  for (; taken_tokens_ < choices_.size() && starts_[taken_tokens_] < taken_bytes_;
       ++taken_tokens_) {
    Choice choice = std::move(choices_[taken_tokens_]);
    const std::size_t end = starts_[taken_tokens_] + vocabulary_.piece(choice.token).size();
    if (end > start) taken.push_back(std::move(choice));
  }
  return taken;
}

}  // namespace reprise::server
