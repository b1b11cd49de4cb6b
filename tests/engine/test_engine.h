#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "engine/engine.h"
#include "support/llama_faults.h"
#include "support/logits.h"
#include "support/models.h"
#include "support/noise.h"

namespace reprise::engine {

using namespace reprise::testing;  // NOLINT(google-build-using-namespace)

inline constexpr float kExact = 1e-4F;  // the tolerance if both prompts were batched alike
inline constexpr float kOtherCuts = 1e-3F;

// An engine on a tiny model, with each of its steps as one call.
class TestEngine : public Engine {
 public:
  explicit TestEngine(const std::string& kind, const EngineOptions& options = exact_options())
      : Engine(tiny_model(kind), options) {}

  BatchResult step(SequenceId sequence, TokenView tokens) {
    return run_batch(std::array{engine::Run{sequence, length(sequence), tokens, true}});
  }

  Logits prefill(SequenceId sequence, const Tokens& text, Position to) {
    while (length(sequence) < to) {
      const Position at = length(sequence);
      if (step(sequence, slice(text, at, std::min(to, at + micro_batch()))) != BatchResult::kDone) {
        throw Error::failed("the decode did not succeed");
      }
    }
    return {logits(0).begin(), logits(0).end()};
  }

  Blob span(SequenceId sequence, Position from, Position to) {
    Blob blob(shape().span_bytes(to - from));
    if (shape().has_spans()) save_span(sequence, from, to, blob);
    return blob;
  }

  Blob checkpoint(SequenceId sequence) {
    Blob blob(prepare_checkpoint(sequence));
    if (shape().has_checkpoints()) save_checkpoint(sequence, blob);
    return blob;
  }

  void rewind(SequenceId sequence, SequenceId source, Position to, const Blob& checkpoint) {
    begin_restore(sequence, source, shape().has_spans() ? to : 0);
    finish_restore(sequence, to, checkpoint);
  }
};

}  // namespace reprise::engine
