// Whether a restored conversation goes on as one that was never saved.
//
// Batch cuts alone move a quantised model's logits by 0.1, so no fixed bound can tell. Both sides
// use the same cuts and the same cells, and their logits should then be equal to the last bit.
#pragma once

#include <cstdint>
#include <vector>

#include "cli/commands/check_rig.h"

namespace reprise::cli {

inline constexpr Position kFewestCheckTokens = 64;

// A text that was read from its start, and saved shortly before its end.
struct ColdPrefill {
  Tokens text;
  SavedSequence state;
  storage::Buffer earlier_checkpoint;  // where the control leaves the text
  std::vector<float> logits;           // of several tokens after the save
  double seconds = 0;                  // that reading took, without the saves
  bool has_window = false;             // a restore then packs the live cells, and so moves them
};

enum class Verdict : std::uint8_t {
  kIdentical,
  kWithinRounding,  // no further apart than two cold reads
  kDifferent,
  kInconclusive,  // the control would have passed too
};

// A gap is the largest difference from one of the cold read's logits.
struct Exactness {
  bool same_bytes = false;  // the restored state, saved again
  float gap = 0;
  float control_gap = 0;  // after restoring the state of a text whose last few tokens differ
  float bound = 0;        // 0 unless there is a gap; then it comes from a second cold read

  Verdict verdict() const;
};

// Leaves `cold` at the end of `text`, which has at least kFewestCheckTokens.
ColdPrefill prefill_cold(CheckEngine& cold, Tokens text);
// `warm` should be new, so that nothing left in its cells can hide a load that did too little.
Exactness compare_warm(CheckEngine& warm, const ColdPrefill& cold);

}  // namespace reprise::cli
