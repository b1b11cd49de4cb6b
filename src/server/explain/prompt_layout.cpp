#include "server/explain/prompt_layout.h"

#include <algorithm>
#include <cctype>

#include "chat/text.h"

namespace reprise::server {
namespace {

constexpr std::size_t kSoughtBytes = 32;  // a text is located by this many of its first bytes
// The most bytes that a template is assumed to add between two texts, and before the first text.
constexpr std::size_t kHeaderBytes = 1024;
constexpr std::size_t kOpeningBytes = 8192;
// Reasoning is sought only close by. Templates often drop it, and a wider search could match a
// later reply's reasoning instead.
constexpr std::size_t kReasoningHeaderBytes = 160;
constexpr std::size_t kMostSearchedBytes = 256
                                           << 10;  // per text, so that a failed search stays cheap

bool splits_word(std::string_view text, std::size_t at) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0; };
  return at > 0 && at < text.size() && is_letter(text[at - 1]) && is_letter(text[at]);
}

// Returns the offset of `text` in `window`, or npos. A short text must match whole words, or "a"
// would be found inside "assistant".
std::size_t find_start(std::string_view window, std::string_view text) {
  const std::string_view start = text.substr(0, kSoughtBytes);
  std::size_t at = window.find(start);
  while (at != window.npos && text.size() < kSoughtBytes &&
         (splits_word(window, at) || splits_word(window, at + text.size()))) {
    at = window.find(start, at + 1);
  }
  return at;
}

}  // namespace

PromptLayout::PromptLayout(const chat::Conversation& conversation, TokenView prompt,
                           const engine::Vocabulary& vocabulary, const chat::ReplyFormat& format) {
  for (const Token token : prompt) {
    starts_.push_back(text_.size());
    text_ += vocabulary.piece(token);
  }
  starts_.push_back(text_.size());

  // The tools come before the system prompt or before the first user's message, so search further
  // for those messages. Indentation can make the tools up to four times as long as their compact
  // JSON.
  std::size_t opening = kOpeningBytes;
  for (const chat::Json& tool : conversation.tools) opening += 4 * tool.dump().size();
  for (std::size_t i = 0; const chat::Message& message : conversation.messages) {
    unmatched_bytes_ += opening;
    if (message.role == chat::Role::kUser) opening = 0;
    add_message(message, i++, format);
  }
}

void PromptLayout::add_message(const chat::Message& message, std::size_t index,
                               const chat::ReplyFormat& format) {
  using enum PromptLocation::Part;
  std::string_view content = message.content;
  std::string_view reasoning = message.reasoning;
  // Some clients send reasoning back as a block at the start of the content.
  const std::size_t close = content.find(format.close);
  if (message.role == chat::Role::kAssistant && close != content.npos &&
      chat::trim_start(content.substr(0, close)).starts_with(format.open())) {
    reasoning = chat::trim_start(content.substr(0, close)).substr(format.open().size());
    content.remove_prefix(close + format.close.size());
  }
  add({kReasoning, index}, reasoning);

  std::size_t from = 0;
  for (const chat::Image& image : message.images) {
    add({kContent, index}, content.substr(from, image.at - from));
    add({kContent, index}, "[image]");
    from = std::min(content.size(), image.at + image.stand_in.size());
  }
  add({kContent, index}, content.substr(from));

  // Formats differ in how they spell and order a call's arguments. So a call is located by its
  // name, and is taken to be at least as long as its string arguments.
  for (std::size_t i = 0; const chat::ToolCall& call : message.calls) {
    std::size_t strings = 0;
    for (const chat::Json& value : call.arguments) {
      if (value.is_string()) strings += value.get_ref<const std::string&>().size();
    }
    if (add({kCall, index, i++}, call.name))
      found_texts_.back().end = std::min(text_.size(), found_texts_.back().end + strings);
    unmatched_bytes_ += 2 * call.arguments.dump().size();
  }
}

// Searches for `text` after the last text that was found, and returns whether it is there. The
// match ends where the prompt first differs from `text`.
bool PromptLayout::add(PromptLocation location, std::string_view text) {
  text = chat::trim(text);
  if (text.empty()) return false;
  const std::size_t from = found_texts_.empty() ? 0 : found_texts_.back().end;
  const std::size_t header =
      location.part == PromptLocation::Part::kReasoning ? kReasoningHeaderBytes : kHeaderBytes;
  const std::string_view rest = std::string_view(text_).substr(from);
  const std::size_t at =
      find_start(rest.substr(0, std::min(header + unmatched_bytes_, kMostSearchedBytes)), text);
  if (at == rest.npos) {
    unmatched_bytes_ += 2 * text.size();  // escaping may double its length
    return false;
  }
  const std::size_t size = std::ranges::mismatch(text, rest.substr(at)).in1 - text.begin();
  found_texts_.push_back({location, from + at, from + at + size});
  unmatched_bytes_ = 2 * (text.size() - size);
  return true;
}

Position PromptLayout::position_of(std::size_t byte) const {
  return static_cast<Position>(std::ranges::lower_bound(starts_, byte) - starts_.begin());
}

// Bytes between two texts of one message belong to the first text. Bytes between two messages are
// the template's own.
PromptLocation PromptLayout::location_of(std::size_t byte) const {
  const auto next = std::ranges::upper_bound(found_texts_, byte, {}, &FoundText::start);
  if (next == found_texts_.begin()) return {};
  PromptLocation location = next[-1].location;
  location.depth = byte - next[-1].start;
  const bool goes_on = next != found_texts_.end() && next->location.message == location.message;
  return goes_on || byte <= next[-1].end ? location
                                         : PromptLocation{.message = location.message + 1};
}

std::size_t PromptLayout::end_of(std::size_t count) const {
  const auto next = std::ranges::partition_point(
      found_texts_, [&](const FoundText& piece) { return piece.location.message < count; });
  return next == found_texts_.begin() ? 0 : next[-1].end;
}

}  // namespace reprise::server
