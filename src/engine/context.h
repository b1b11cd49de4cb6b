#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/tokens.h"
#include "engine/options.h"

struct ggml_threadpool;
struct llama_batch;
struct llama_context;
struct llama_context_params;

namespace reprise::engine {

class Model;
struct Embedding;
struct Pixels;

// Consecutive tokens of one sequence in a batch.
struct Run {
  SequenceId sequence = 0;
  Position from = 0;
  TokenView tokens;
  bool wants_logits = false;       // after its last token
  bool wants_all_logits = false;   // after each
  std::span<const float> rows;     // for an MTP layer: the hidden row before each token, or zeros
  const Pixels* pixels = nullptr;  // if the tokens are an image
};

enum class Role : std::uint8_t { kTarget, kDraft, kMtp };

// context_params, with what drafting adds for a context in this role.
llama_context_params params_for(const EngineOptions& options, int sequences, Role role);

enum class Decoded : std::uint8_t {
  kDone,
  kNoRoom,  // nothing changed
  kFailed,  // the state of the batch's sequences is undefined
};

// A libllama context with one unified pool of cells, and its threads. It checks nothing: use
// Engine. A run's `from` is libllama's position here.
class Context {
 public:
  // Throws an Error with libllama's reason.
  Context(const Model& model, const EngineOptions& options, int sequences,
          Role role = Role::kTarget);

  Decoded decode(std::span<const Run> runs);
  // Reads the cells [from, to) of an image, as a batch of one run.
  Decoded decode(SequenceId sequence, const Embedding& image, Position from, Position to);
  // Of a run of the last batch that wanted them. Valid until the next decode.
  std::span<const float> logits(std::size_t run) const;
  std::span<const float> logits(std::size_t run, Position token) const;
  // The hidden rows of a run's first `count` tokens. Without MTP they have no width.
  std::span<const float> rows(std::size_t run, Position count) const;
  std::size_t row_width() const { return row_width_; }

  Position size() const;
  int micro_batch() const;
  llama_context* handle() const { return context_.get(); }

 private:
  void attach_threads(int count);
  Decoded decode(const llama_batch& batch);

  int vocabulary_size_;
  Role role_;
  std::size_t row_width_ = 0;
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> threads_{nullptr, nullptr};
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
  std::vector<int> starts_;  // of each run in the last batch, and then its end
};

struct Opened {
  std::unique_ptr<Context> context;
  std::optional<SequenceId> scratch;
};

// A context for `options.sequences`, and a scratch sequence if spans need one and it fits.
Opened open_context(const Model& model, const EngineOptions& options, Role role);

}  // namespace reprise::engine
