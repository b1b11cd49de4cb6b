#include "chat/parse/reasoning.h"

#include <array>

#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr std::array kOtherTags{
    ReasoningTags{.open = "<|channel>thought", .close = "<channel|>"},  // Gemma 4
    ReasoningTags{.open = "<|channel|>analysis<|message|>",             // Harmony
                  .close = "<|end|><|start|>assistant",
                  .answer = "<|channel|>final<|message|>"},
    ReasoningTags{.open = "[THINK]", .close = "[/THINK]"},  // Mistral
};

}  // namespace

ReasoningTags reasoning_tags(std::string_view template_source) {
  for (const ReasoningTags& tags : kOtherTags) {
    if (contains(template_source, tags.open)) return tags;
  }
  return kThinkTags;
}

bool opens_reasoning(std::string_view prompt, const ReasoningTags& tags) {
  return trim_end(prompt).ends_with(tags.open);
}

}  // namespace reprise::chat
