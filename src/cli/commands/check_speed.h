// The part of `reprise check` that times saving and restoring state, and tests whether a restored
// conversation decodes as fast as a fresh one. The things that are compared take turns over several
// rounds, so a change in the machine's load affects them alike, and each figure is a median.
#pragma once

#include <cstddef>

#include "cli/commands/check_engine.h"

namespace reprise::cli {

// The seconds to copy a conversation's spans, or its checkpoint, between the engine and RAM. Page
// faults on new buffers are not included.
struct CopyTimes {
  std::size_t bytes = 0;
  double save = 0;
  double restore = 0;
  double memcpy = 0;  // a plain copy of the same bytes, for comparison
};

struct StateCopyTimes {
  CopyTimes spans;
  CopyTimes checkpoint;
};

struct DecodeRates {
  double fresh = 0;  // tokens a second
  double restored = 0;
  double ratio = 0;  // restored to fresh: the median of each round's ratio
  int tokens = 0;    // how many each side decoded
};

// The most that time_decoding adds to a conversation.
inline constexpr Position kMostDecodedTokens = 512;

// Times saving the conversation of `cold` and restoring it into `warm`, which keeps it.
StateCopyTimes time_copies(CheckEngine& cold, CheckEngine& warm);
// Feeds tokens of `text` to both, one at a time as in decode. It stops early on a slow model.
DecodeRates time_decoding(CheckEngine& fresh, CheckEngine& restored, TokenView text);

}  // namespace reprise::cli
