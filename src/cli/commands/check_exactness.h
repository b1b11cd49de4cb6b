// The part of `reprise check` that tests whether a conversation whose state was saved and restored
// ("warm") gives the same logits as one that was prefilled from its start ("cold").
//
// Merely splitting a prompt into different batches moves a quantised model's logits by 0.1, so no
// fixed tolerance could detect a bad restore. Instead both sides use the same batches and the same
// KV cells, and their logits should then be equal to the last bit. A control, which restores the
// state of a slightly different text, shows that the comparison is able to fail.
#pragma once

#include <cstdint>
#include <vector>

#include "cli/commands/check_engine.h"

namespace reprise::cli {

inline constexpr Position kFewestCheckTokens = 64;

// The reference for the comparison: a text that was prefilled from its start, and whose state was
// saved shortly before its end.
struct ColdPrefill {
  Tokens text;
  SavedSequence state;
  // Taken at the position from which the control's text differs.
  storage::Buffer earlier_checkpoint;
  std::vector<float> logits;  // of several tokens after the save, one row after another
  double seconds = 0;         // the time of the prefill, without the saves
  // The model has a sliding window. A restore packs the window's live cells together, which moves
  // them and so changes the rounding.
  bool has_window = false;
};

enum class Verdict : std::uint8_t {
  kIdentical,
  kWithinRounding,  // the gap is no more than two cold prefills can have
  kDifferent,
  kInconclusive,  // the control would have passed too
};

// The result of the comparison. A gap is the largest difference from the cold prefill's logits.
struct Exactness {
  bool same_bytes = false;  // saving the restored state gives the same bytes again
  float gap = 0;            // after restoring the right state
  float control_gap = 0;    // after restoring the state of a text whose last few tokens differ
  // The largest gap that passes. It is 0 if there is no gap, and otherwise comes from a second cold
  // prefill.
  float bound = 0;

  Verdict verdict() const;
};

// Prefills `text`, which must have at least kFewestCheckTokens, and leaves `cold` at its end.
ColdPrefill prefill_cold(CheckEngine& cold, Tokens text);
// Restores the state of `cold` into `warm`, and compares them. `warm` should be unused, so that old
// data in its cells cannot hide a restore that loaded too little.
Exactness compare_warm(CheckEngine& warm, const ColdPrefill& cold);

}  // namespace reprise::cli
