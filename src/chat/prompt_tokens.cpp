#include "chat/prompt_tokens.h"

#include <algorithm>
#include <optional>

namespace reprise::chat {

PromptTokens::PromptTokens(const Dialect& dialect, std::string_view escaped,
                           std::span<const ReplyNote> replies)
    : dialect_(dialect) {
  std::size_t at = 0;
  for (const ReplyNote& reply : replies) {
    add_text(escaped.substr(at, reply.start - at));
    bytes_ += unescape(escaped.substr(reply.start, reply.end - reply.start)).size();
    tokens_.insert(tokens_.end(), reply.tokens.begin(), reply.tokens.end());
    ends_.resize(tokens_.size(), bytes_);
    at = reply.end;
  }
  add_text(escaped.substr(at));
}

void PromptTokens::add_text(std::string_view escaped) {
  const engine::Vocabulary& vocabulary = dialect_.vocabulary;
  Tokens more = dialect_.markers.tokenize(escaped, /*continues=*/!tokens_.empty());
  const std::optional<Token> bos = vocabulary.bos();
  if (tokens_.empty() && bos && vocabulary.adds_bos() && (more.empty() || more.front() != *bos)) {
    more.insert(more.begin(), *bos);
  }
  const std::string text = unescape(escaped);
  for (const std::size_t end : vocabulary.token_ends(more, text)) ends_.push_back(bytes_ + end);
  tokens_.insert(tokens_.end(), more.begin(), more.end());
  bytes_ += text.size();
}

Boundaries PromptTokens::locate(const SharedText& shared) const {
  return {.system_end = before_fork(shared.other_chat),
          .turn_start = before_fork(shared.edited_turn),
          .turn_end = before_fork(shared.next_turn),
          .prompt_end = shared.no_header.empty() ? 0 : within(unescape(shared.no_header).size())};
}

Position PromptTokens::within(std::size_t bytes) const {
  return static_cast<Position>(std::ranges::upper_bound(ends_, bytes) - ends_.begin());
}

// A token that touches the fork may merge with what follows it there. A marker never does.
Position PromptTokens::before_fork(std::string_view start) const {
  const std::size_t bytes = unescape(start).size();
  if (bytes == 0) return 0;
  const Position last = within(bytes);
  return last > 0 && dialect_.markers.contains(tokens_[last - 1]) ? last : within(bytes - 1);
}

}  // namespace reprise::chat
