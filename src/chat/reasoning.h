#pragma once

#include <string_view>

namespace reprise::chat {

// How a model marks its reasoning: open, reasoning, close, answer, content.
struct ReasoningTags {
  std::string_view open;
  std::string_view close;
  std::string_view answer;  // may be empty
};

inline constexpr ReasoningTags kThinkTags{.open = "<think>", .close = "</think>"};

// The tags that a template writes, or kThinkTags: many models think with no help from theirs.
ReasoningTags reasoning_tags(std::string_view template_source);

// Whether the reply to `prompt` starts inside its reasoning.
bool opens_reasoning(std::string_view prompt, const ReasoningTags& tags);

}  // namespace reprise::chat
