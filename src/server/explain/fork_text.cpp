#include "server/explain/fork_text.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "chat/text.h"
#include "server/http/json_text.h"

namespace reprise::server {
namespace {

constexpr std::size_t kLeadBytes = 96;  // shared bytes before the fork that the excerpt includes
constexpr std::size_t kFewWordsBytes = 64;  // the most that a small change may remove or insert
// After a change, the two texts count as matching again if they share the rest of the line, or
// kRejoinedBytes. If the excerpt ends sooner, kLeastRejoinedBytes are enough.
constexpr std::size_t kRejoinedBytes = 48;
constexpr std::size_t kLeastRejoinedBytes = 12;

// Strips what can differ between a generated reply and the same reply sent back: white space, the
// reasoning tags, invalid UTF-8, and the U+FFFD that the client received for it.
std::string comparable_text(std::string_view text, const chat::ReplyFormat& format) {
  std::string valid = to_valid_utf8(text);
  for (const std::string& hidden : {format.open(), format.close, std::string("\xEF\xBF\xBD")}) {
    for (std::size_t at = 0; !hidden.empty() && (at = valid.find(hidden, at)) != valid.npos;) {
      valid.erase(at, hidden.size());
    }
  }
  std::erase_if(valid, [](char c) { return chat::is_one_of(c, chat::kWhitespace); });
  return valid;
}

// Whether `text` has a non-empty reasoning block that opens within its first `lead` bytes, or is
// separated from them only by white space.
bool has_reasoning(std::string_view text, std::size_t lead, const chat::ReplyFormat& format) {
  const std::size_t open = text.find(format.open());
  if (open == text.npos || open > text.find_first_not_of(chat::kWhitespace, lead)) return false;
  const std::string_view inside = chat::trim_start(text.substr(open + format.open().size()));
  return !format.close.starts_with(inside.substr(0, format.close.size()));
}

}  // namespace

ForkText::ForkText(const PromptLayout& layout, const EarlierPath& earlier,
                   const engine::Vocabulary& vocabulary)
    : prompt_text_(layout.text()), fork_byte_(layout.byte_of(earlier.shared)) {
  excerpt_start_ = fork_byte_ - std::min(fork_byte_, kLeadBytes);
  earlier_text_ = prompt_text_.substr(excerpt_start_, fork_byte_ - excerpt_start_);
  for (const Token token : earlier.other_branch) {
    if (vocabulary.contains(token) && vocabulary.is_control(token))
      earlier_turn_end_ = std::min(earlier_turn_end_, excerpt_start_ + earlier_text_.size());
    earlier_text_ += vocabulary.piece(token);
  }
  // Move from the first differing token to the first differing byte, since one text can be
  // tokenised in two ways. An image, whose tokens are negative, is the exception: all images are
  // spelled alike.
  const auto differs =
      std::ranges::mismatch(earlier_text_, prompt_text_.substr(excerpt_start_)).in1;
  const bool is_image = !earlier.other_branch.empty() && earlier.other_branch.front() < 0;
  if (differs != earlier_text_.end() && !is_image)
    fork_byte_ = excerpt_start_ + (differs - earlier_text_.begin());
  const PromptLocation location = layout.location_of(fork_byte_);
  part_start_ = fork_byte_ - location.depth;
  message_end_ = location.is_in_message()
                     ? std::max(fork_byte_, layout.end_of(location.message + 1))
                     : fork_byte_;
}

std::string_view ForkText::earlier_text_from(std::size_t byte) const {
  return std::string_view(earlier_text_).substr(byte - excerpt_start_);
}

// Returns the text that a small change removed, followed by the text that it inserted. Returns ""
// if the change is large, or longer than the text that stayed. With `within_line`, only the line of
// the fork is considered, and otherwise the whole message.
std::string ForkText::changed_text(bool within_line) const {
  const std::string_view line_end = within_line ? "\n" : "";
  // Takes the text from the fork to the end of the line or message, and appends a NUL so that the
  // two ends must match too. There is no NUL if the excerpt runs out first.
  const auto rest_of = [&](std::string_view text, std::size_t size) {
    size = std::min(size, text.find_first_of(line_end));
    return size > text.size() ? std::string(text) : std::string(text.substr(0, size)) + '\0';
  };
  const std::string was =
      rest_of(earlier_text_from(fork_byte_), std::max(earlier_turn_end_, fork_byte_) - fork_byte_);
  const std::string now = rest_of(prompt_text_.substr(fork_byte_), message_end_ - fork_byte_);
  const std::string_view before = prompt_text_.substr(part_start_, fork_byte_ - part_start_);
  const std::size_t kept = before.size() - (before.find_last_of(line_end) + 1);

  // Try each number of removed bytes, `out`, and look for what follows them after `in` inserted
  // bytes.
  for (std::size_t out = 0; out <= kFewWordsBytes && out < was.size(); ++out) {
    const std::string_view same = std::string_view(was).substr(out, kRejoinedBytes);
    if (same.size() < kLeastRejoinedBytes && same.back() != '\0') break;
    const std::size_t in = std::string_view(now).substr(0, kFewWordsBytes + same.size()).find(same);
    if (in == std::string_view::npos) continue;
    if (std::max(out, in) >= kept + now.size() - in) break;
    return was.substr(0, out) + now.substr(0, in);
  }
  return "";
}

bool ForkText::is_small_edit() const {
  return !changed_text(/*within_line=*/true).empty();
}

bool ForkText::is_stamp() const {
  return changed_text(/*within_line=*/false).find_first_of("0123456789") != std::string::npos;
}

bool ForkText::has_reply_as_generated(std::size_t end, const chat::ReplyFormat& format) const {
  const std::size_t size = std::max(end, fork_byte_) - excerpt_start_;
  const std::string was = comparable_text(earlier_text_, format);
  const std::string now = comparable_text(prompt_text_.substr(excerpt_start_, size), format);
  return was.starts_with(now) || now.starts_with(was);
}

bool ForkText::lacks_reasoning(std::size_t from, const chat::ReplyFormat& format) const {
  from = std::clamp(from, excerpt_start_, fork_byte_);
  return has_reasoning(earlier_text_from(from), fork_byte_ - from, format) &&
         !has_reasoning(prompt_text_.substr(from), fork_byte_ - from, format);
}

}  // namespace reprise::server
