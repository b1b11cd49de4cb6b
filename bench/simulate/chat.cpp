#include "simulate/chat.h"

#include <cstddef>

namespace reprise::simulate {

Message Recorder::ask(const Messages& messages, Position think, Position say,
                      bool keeps_reasoning) {
  Blocks prompt;
  Position at = 0;
  const auto add = [&](const Blocks& blocks) {
    prompt.insert(prompt.end(), blocks.begin(), blocks.end());
    for (const Block& block : blocks) at += block.length;
  };
  std::size_t latest = messages.size() - 1;
  while (messages.at(latest).role != Role::kUser) --latest;

  Boundaries boundaries;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const Message& message = messages[i];
    add(header(message.role));
    if (message.role == Role::kUser && boundaries.system_end == 0) boundaries.system_end = at;
    if (i == latest) boundaries.turn_start = at;
    if (!message.reasoning.empty() && (keeps_reasoning || i > latest)) {
      add({think_, message.reasoning.front(), end_think_});
    }
    add(message.content);
    add({end_});
    if (i == latest) boundaries.turn_end = at + start_.length + assistant_.length;
  }
  boundaries.prompt_end = at;
  add({start_, assistant_, think_});

  const Block reasoning = text(think);
  const Block content = text(say);
  trace.add(prompt, {reasoning, end_think_, content}, boundaries);
  return {Role::kAssistant, {content}, {reasoning}};
}

Blocks Recorder::header(Role role) const {
  if (role == Role::kSystem) return {start_, system_};
  if (role == Role::kAssistant) return {start_, assistant_};
  return role == Role::kUser ? Blocks{start_, user_} : Blocks{start_, user_, result_};
}

}  // namespace reprise::simulate
