#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/tokens.h"
#include "engine/options.h"

struct ggml_threadpool;
struct llama_context;

namespace reprise::engine {

class Model;

// Consecutive tokens of one sequence in a batch.
struct Run {
  SequenceId sequence = 0;
  Position from = 0;
  TokenView tokens;
  bool wants_logits = false;  // after its last token
};

enum class Decoded : std::uint8_t {
  kDone,
  kNoRoom,  // nothing changed
  kFailed,  // the state of the batch's sequences is undefined
};

// A libllama context with one unified pool of cells, and its threads. It checks nothing: use
// Engine.
class Context {
 public:
  // Throws an Error with libllama's reason.
  Context(const Model& model, const EngineOptions& options, int sequences);

  Decoded decode(std::span<const Run> runs);
  // Of a run of the last batch that wanted them. Valid until the next decode.
  std::span<const float> logits(std::size_t run) const;

  Position size() const;
  int micro_batch() const;
  llama_context* handle() const { return context_.get(); }

 private:
  void attach_threads(int count);

  int vocabulary_size_;
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> threads_{nullptr, nullptr};
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
  std::vector<int> last_rows_;  // for each run, the batch row of its last token
};

}  // namespace reprise::engine
