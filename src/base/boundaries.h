#pragma once

#include "base/tokens.h"

namespace reprise {

// Places in a prompt where later prompts are likely to fork from it. 0 means that there is none.
struct Boundaries {
  Position system_end = 0;  // after the system prompt and tools
  Position turn_start = 0;  // before the latest user message
  Position turn_end = 0;    // after it: templates rewrite what follows once another one arrives
  Position prompt_end = 0;  // before the generation header
};

}  // namespace reprise
