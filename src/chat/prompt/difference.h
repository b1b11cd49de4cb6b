#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/tokens.h"

namespace reprise::chat {

struct Conversation;
class PromptBuilder;

// The place in a conversation at which its prompt leaves an earlier one.
struct Difference {
  enum class Part : std::uint8_t {
    kOpening,  // the template's own text, before any message
    kTools,
    kRole,  // the template's text before a message
    kReasoning,
    kDroppedReasoning,  // the earlier prompt had a reasoning block here
    kContent,
    kCall,
    kClosing,  // the template's text after the last message
  };

  Part part = Part::kOpening;
  std::size_t message = 0;  // an index into the conversation's messages
  std::size_t call = 0;     // and into that message's calls
  std::size_t before = 0;   // bytes of the part that the two prompts share
  std::size_t after = 0;    // bytes of it that follow
  std::string ending;       // the last few of those, if they are too many to agree by chance
  bool can_keep = false;    // the template would render that reasoning while it is the latest

  bool is_in_message() const { return part >= Part::kRole && part <= Part::kCall; }
};

// `prompt` is that of `conversation`, and the earlier one went on from `fork` with `other_way`.
// It alters the conversation and sees where the render changes, so it knows no model's markers and
// needs nothing else of the earlier prompt. That takes about log2(messages) + 5 renders.
Difference find_difference(const PromptBuilder& prompt_builder, const Conversation& conversation,
                           TokenView prompt, Position fork, TokenView other_way);

// The position in `prompt` at which a message's content starts. That takes two renders.
Position start_of_message(const PromptBuilder& prompt_builder, Conversation conversation,
                          TokenView prompt, std::size_t message);

}  // namespace reprise::chat
