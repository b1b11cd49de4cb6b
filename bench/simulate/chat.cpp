#include "simulate/chat.h"

#include <cstddef>

namespace reprise::simulate {

TraceMessage Recorder::ask(const TraceMessages& messages, Position think, Position say,
                           bool keeps_reasoning) {
  Texts prompt;
  Position at = 0;
  const auto add = [&](const Texts& blocks) {
    prompt.insert(prompt.end(), blocks.begin(), blocks.end());
    for (const Text& text_run : blocks) at += text_run.length;
  };
  std::size_t latest = messages.size() - 1;
  while (messages.at(latest).role != Speaker::kUser) --latest;

  Boundaries boundaries;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const TraceMessage& message = messages[i];
    add(header(message.role));
    if (message.role == Speaker::kUser && boundaries.system_end == 0) boundaries.system_end = at;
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

  const Text reasoning = text(think);
  const Text content = text(say);
  trace.add(prompt, {reasoning, end_think_, content}, boundaries);
  return {Speaker::kAssistant, {content}, {reasoning}};
}

Texts Recorder::header(Speaker role) const {
  if (role == Speaker::kSystem) return {start_, system_};
  if (role == Speaker::kAssistant) return {start_, assistant_};
  return role == Speaker::kUser ? Texts{start_, user_} : Texts{start_, user_, result_};
}

}  // namespace reprise::simulate
