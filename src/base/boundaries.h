#pragma once

#include "base/tokens.h"

namespace reprise {

// Positions in a chat's prompt where later prompts are likely to fork, that is, to stop sharing its
// tokens. The chat layer finds them, and the cache saves checkpoints there. A field is 0 if the
// prompt has no such position.
struct Boundaries {
  // The end of the system prompt and the tools. A new conversation forks here.
  Position system_end = 0;
  // The start of the latest user message. An edit of that message forks here.
  Position turn_start = 0;
  // The end of the latest user message. The next user message may fork here, because templates then
  // rewrite what follows, for example by dropping the reasoning.
  Position turn_end = 0;
  // The start of the generation header, which is the text that opens the assistant's reply.
  Position prompt_end = 0;
};

}  // namespace reprise
