#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reprise::chat {

// How a model marks its reasoning: open, reasoning, close, answer, content.
struct ReasoningTags {
  std::string_view open;
  std::string_view close;
  std::string_view answer;  // may be empty

  std::string spellings() const { return std::string(open).append(close).append(answer); }
};

inline constexpr ReasoningTags kThinkTags{.open = "<think>", .close = "</think>"};

// Where reasoning goes in the assistant's message.
enum class ReasoningFormat : std::uint8_t {
  kApart,   // in its own field
  kInline,  // in the content, with its tags
  kBoth,
};

// Where a prompt leaves its reply.
enum class Opening : std::uint8_t {
  kFresh,      // it may open with reasoning
  kOpened,     // just after the tag that opens reasoning
  kReasoning,  // within reasoning that the client began
  kContent,    // within content that the client began
};

// The tags that a template writes, or kThinkTags: many models think with no help from theirs.
ReasoningTags reasoning_tags(std::string_view template_source);

// Whether the reply to `prompt` starts inside its reasoning.
bool opens_reasoning(std::string_view prompt, const ReasoningTags& tags);

}  // namespace reprise::chat
