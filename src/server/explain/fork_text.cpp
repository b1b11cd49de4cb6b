#include "server/explain/fork_text.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "chat/text.h"
#include "server/http/json_text.h"

namespace reprise::server {
namespace {

constexpr std::size_t kLeadBytes = 96;      // that are kept from before the fork
constexpr std::size_t kFewWordsBytes = 64;  // the most that a small change spans
// Texts agree again after a change if they share the rest of a line, or so many bytes. An excerpt
// that ends sooner must give at least the second number.
constexpr std::size_t kRejoinedBytes = 48;
constexpr std::size_t kLeastRejoinedBytes = 12;

// Without white space, reasoning's tags, the bytes that are not UTF-8, and the U+FFFD that a client
// is sent for those.
std::string visible_characters(std::string_view text, const chat::ReplyFormat& format) {
  auto valid = Json::parse(to_text(std::string(text))).get<std::string>();
  for (const std::string& hidden : {format.open(), format.close, std::string("\xEF\xBF\xBD")}) {
    for (std::size_t at = 0; !hidden.empty() && (at = valid.find(hidden, at)) != valid.npos;) {
      valid.erase(at, hidden.size());
    }
  }
  std::erase_if(valid, [](char c) { return chat::is_one_of(c, chat::kWhitespace); });
  return valid;
}

// Whether a block that opens in the first `lead` bytes, or just after them, has any reasoning.
bool has_reasoning(std::string_view text, std::size_t lead, const chat::ReplyFormat& format) {
  const std::size_t open = text.find(format.open());
  if (open == text.npos || open > text.find_first_not_of(chat::kWhitespace, lead)) return false;
  const std::string_view inside = chat::trim_start(text.substr(open + format.open().size()));
  return !format.close.starts_with(inside.substr(0, format.close.size()));
}

}  // namespace

ForkText::ForkText(const Layout& layout, const EarlierPath& earlier,
                   const engine::Vocabulary& vocabulary)
    : now_(layout.text()), byte_(layout.byte_of(earlier.shared)) {
  first_ = byte_ - std::min(byte_, kLeadBytes);
  was_ = now_.substr(first_, byte_ - first_);
  for (const Token token : earlier.other_branch) {
    if (vocabulary.contains(token) && vocabulary.is_control(token))
      turn_end_ = std::min(turn_end_, first_ + was_.size());
    was_ += vocabulary.piece(token);
  }
  // Two images have one spelling, as has one text that was split into tokens in two ways.
  const auto differs = std::ranges::mismatch(was_, now_.substr(first_)).in1;
  const bool is_image = !earlier.other_branch.empty() && earlier.other_branch.front() < 0;
  if (differs != was_.end() && !is_image) byte_ = first_ + (differs - was_.begin());
  const Place place = layout.place_of(byte_);
  own_start_ = byte_ - place.depth;
  own_end_ = place.is_in_message() ? std::max(byte_, layout.end_of(place.message + 1)) : byte_;
}

std::string_view ForkText::was_from(std::size_t byte) const {
  return std::string_view(was_).substr(byte - first_);
}

// What a small change took out and put in. Empty if it was large, or outweighs what stayed.
std::string ForkText::changed_text(bool within_line) const {
  const std::string_view line_end = within_line ? "\n" : "";
  // Each rest ends in a zero, unless the excerpt ends first.
  const auto rest_of = [&](std::string_view text, std::size_t size) {
    size = std::min(size, text.find_first_of(line_end));
    return size > text.size() ? std::string(text) : std::string(text.substr(0, size)) + '\0';
  };
  const std::string was = rest_of(was_from(byte_), std::max(turn_end_, byte_) - byte_);
  const std::string now = rest_of(now_.substr(byte_), own_end_ - byte_);
  const std::string_view before = now_.substr(own_start_, byte_ - own_start_);
  const std::size_t kept = before.size() - (before.find_last_of(line_end) + 1);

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

bool ForkText::has_reply_as_written(std::size_t end, const chat::ReplyFormat& format) const {
  const std::size_t size = std::max(end, byte_) - first_;
  const std::string was = visible_characters(was_, format);
  const std::string now = visible_characters(now_.substr(first_, size), format);
  return was.starts_with(now) || now.starts_with(was);
}

bool ForkText::lacks_reasoning(std::size_t from, const chat::ReplyFormat& format) const {
  from = std::clamp(from, first_, byte_);
  return has_reasoning(was_from(from), byte_ - from, format) &&
         !has_reasoning(now_.substr(from), byte_ - from, format);
}

}  // namespace reprise::server
