// How fast state is saved and restored, and whether a restored conversation decodes as fast as a
// fresh one. What is compared takes turns, and each figure is a median.
#pragma once

#include <cstddef>

#include "cli/commands/check_rig.h"

namespace reprise::cli {

// Of spans or of a checkpoint, in seconds. The buffers' pages are in memory already.
struct CopyTimes {
  std::size_t bytes = 0;
  double save = 0;
  double restore = 0;
  double memcpy = 0;  // of the same bytes, from one buffer to another
};

struct StateCopyTimes {
  CopyTimes spans;
  CopyTimes checkpoint;
};

struct DecodeRates {
  double fresh = 0;  // tokens a second
  double restored = 0;
  double ratio = 0;  // restored to fresh, round by round
  int tokens = 0;    // that each decoded
};

// The most that time_decoding adds to a conversation.
inline constexpr Position kMostDecodedTokens = 512;

// Leaves `warm` with the conversation of `cold`.
StateCopyTimes time_copies(CheckEngine& cold, CheckEngine& warm);
// Both go on with `text`, a token at a time. It stops early on a slow model.
DecodeRates time_decoding(CheckEngine& fresh, CheckEngine& restored, TokenView text);

}  // namespace reprise::cli
