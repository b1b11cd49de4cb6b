#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tokens.h"
#include "engine/kv/memory_traits.h"
#include "engine/options.h"

struct ggml_threadpool;
struct llama_batch;
struct llama_context;
struct llama_context_params;

namespace reprise::engine {

class Model;
struct ImageEmbedding;
struct Pixels;

// Consecutive tokens of one sequence in a batch.
struct Run {
  SequenceId sequence = 0;
  Position from = 0;
  TokenView tokens;
  bool wants_logits = false;      // after its last token
  bool wants_all_logits = false;  // after each
  // For an MTP layer, the hidden row before each token, or zeros. DFlash stores each token's own
  // row in place of reading it.
  std::span<const float> rows;
  const Pixels* pixels = nullptr;  // if the tokens are an image
  Position checkpoint_at = 0;      // inside it: see Engine::save_checkpoint_within
  Position without_logits = 0;     // first tokens that wants_all_logits leaves out
};

enum class ContextRole : std::uint8_t { kTarget, kDraft, kMtp, kAssistant, kDflash };

// context_params, with what scratch and drafting add for a context in this role.
llama_context_params params_for(const MemoryTraits& traits, const EngineOptions& options,
                                ContextRole role);

// Bytes of one device's memory.
struct DeviceUse {
  std::string device;
  std::size_t weights = 0;
  std::size_t state = 0;
  std::size_t work = 0;
  bool shares_ram = false;  // its memory is the machine's RAM
};

enum class BatchResult : std::uint8_t {
  kDone,
  kNoRoom,  // nothing changed
  kFailed,  // the state of the batch's sequences is undefined
};

// A libllama context with one unified pool of cells, and its threads. It checks nothing: use
// Engine. A run's `from` is libllama's position here.
class Context {
 public:
  // Throws an Error with libllama's reason. An assistant and DFlash use parts of their `target`.
  Context(const Model& model, const EngineOptions& options, ContextRole role,
          const Context* target = nullptr);

  // A GPU may still be computing a target's batch without logits when this returns.
  BatchResult run_batch(std::span<const Run> runs);
  // Waits for such a batch. Throws an Error if the model's file has changed under it.
  void wait();
  // Empties every sequence, and overwrites its state with zeros.
  void zero_memory();
  // Any token, to learn how the memory behaves. Throws an Error if the model cannot decode.
  void run_probe_token(SequenceId sequence, Position at);
  // Reads the cells [from, to) of an image, as a batch of one run.
  BatchResult run_batch(SequenceId sequence, const ImageEmbedding& image, Position from,
                        Position to);
  // Of a run of the last batch that wanted them. Valid until the next decode.
  std::span<const float> logits(std::size_t run) const;
  std::span<const float> logits(std::size_t run, Position token) const;
  // The rows of a run's first `count` tokens: what a draft reads of a target, or the choices of
  // DFlash 2. Otherwise they have no width. Valid until the next call.
  std::span<const float> rows(std::size_t run, Position count);
  // An MTP layer's own hidden row, after a run that wanted logits.
  std::span<const float> last_row(std::size_t run) const;
  std::size_t row_width() const { return row_width_; }
  // Of the rows in a Run.
  std::size_t input_width() const { return input_width_; }
  // From now on the target keeps the rows that this draft reads.
  void keep_rows_for(const Context& draft);
  // Which of an MTP layer's heads decodes.
  void use_head(int head);
  ContextRole role() const { return role_; }

  // Those that were asked for, unless the model allows only one.
  int sequences() const { return sequences_; }
  // One more, if spans are wanted.
  std::optional<SequenceId> scratch() const {
    return has_scratch_ ? std::optional(sequences_) : std::nullopt;
  }
  // The device with the most weights first.
  std::vector<DeviceUse> device_use() const;
  bool keeps_state_on_gpu() const { return keeps_state_on_gpu_; }
  // Whether each of the model's GPUs has so many bytes free.
  bool gpus_have_free(std::size_t bytes) const;
  const Model& model() const { return model_; }
  Position size() const;
  int micro_batch() const;
  // The most tokens in one call: several micro-batches where GPUs can work on them at once.
  int batch() const;
  Position most_logits() const { return most_logits_; }
  llama_context* handle() const { return context_.get(); }

 private:
  void attach_threads(int count);
  void prepare_to_draft();
  BatchResult run_batch(const llama_batch& batch);

  const Model& model_;
  int vocabulary_size_;
  int sequences_;
  bool has_scratch_;
  bool needs_all_logits_;
  ContextRole role_;
  Position most_logits_;
  bool keeps_state_on_gpu_ = false;
  bool is_computing_ = false;  // a batch that nobody has waited for
  std::size_t row_width_ = 0;
  std::size_t input_width_ = 0;
  std::span<const std::int32_t> tapped_layers_;  // a row is their inputs, side by side
  std::vector<float> gathered_rows_;
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> threads_{nullptr, nullptr};
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
  std::vector<int> starts_;  // of each run in the last batch, and then its end
};

// Goes without scratch if that does not fit.
std::unique_ptr<Context> open_context(const Model& model, EngineOptions options, ContextRole role,
                                      const Context* target = nullptr);

}  // namespace reprise::engine
