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

// One sequence's part of a batch: consecutive tokens, of which the first is at position `from`.
struct Run {
  SequenceId sequence = 0;
  Position from = 0;
  TokenView tokens;
  bool wants_logits = false;      // logits after the last token
  bool wants_all_logits = false;  // logits after every token
  // The target's hidden rows, one for each token, if this is a draft's context. An MTP (multi-token
  // prediction) layer takes the row of the token before, or zeros. DFlash takes each token's own
  // row, and stores KV made from that row in place of running the token.
  std::span<const float> rows;
  const Pixels* pixels = nullptr;  // set if the tokens are an image
  // Unless 0, a position inside the run at which Engine::save_checkpoint_within will save.
  Position checkpoint_at = 0;
  // How many of the first tokens get no logits, despite `wants_all_logits`.
  Position without_logits = 0;
};

// What a context runs: the served model (the target), or one of the things that draft tokens for
// it. Those are a small model, an MTP layer, Gemma 4's assistant and DFlash. See DraftKind.
enum class ContextRole : std::uint8_t { kTarget, kDraft, kMtp, kAssistant, kDflash };

// Returns context_params(), adjusted for the scratch sequence and for drafting in this role.
llama_context_params params_for(const MemoryTraits& traits, const EngineOptions& options,
                                ContextRole role);

// The bytes that a model and its context take on one device.
struct DeviceUse {
  std::string device;
  std::size_t weights = 0;
  std::size_t state = 0;
  std::size_t work = 0;
  bool shares_ram = false;  // the device's memory is the machine's RAM
};

enum class BatchResult : std::uint8_t {
  kDone,
  kNoRoom,  // too few cells are free; nothing has changed
  kFailed,  // the state of the batch's sequences is undefined
};

// Owns a llama_context and its CPU threads. All sequences share one pool of KV cells.
//
// Engine owns the target's context, and DraftState owns a draft's. One thread at a time may call
// it. It does not check that a batch continues its sequences, so other layers must use Engine. Here
// a run's `from` is libllama's position, which kv/positions.h explains.
class Context {
 public:
  // Throws an Error with libllama's reason. Gemma 4's assistant and DFlash use parts of the
  // `target` context, which must then outlive this one.
  Context(const Model& model, const EngineOptions& options, ContextRole role,
          const Context* target = nullptr);

  // Runs one llama_decode. For a target's batch without logits, a GPU may still be computing when
  // this returns.
  BatchResult run_batch(std::span<const Run> runs);
  // Waits until the last batch has been computed. Throws an Error if the model's file has changed
  // meanwhile.
  void wait();
  // Empties every sequence, and overwrites its state with zeros.
  void zero_memory();
  // Runs an arbitrary token at position `at`, so that a caller can observe how the model's memory
  // behaves. Throws an Error if the batch fails.
  void run_probe_token(SequenceId sequence, Position at);
  // Prefills the cells [from, to) of an image, as a batch of one run.
  BatchResult run_batch(SequenceId sequence, const ImageEmbedding& image, Position from,
                        Position to);
  // The logits after a run's last token, or after its given token. `run` is an index into the last
  // batch, and must have asked for them. They are valid until the next batch.
  std::span<const float> logits(std::size_t run) const;
  std::span<const float> logits(std::size_t run, Position token) const;
  // The hidden rows of a run's first `count` tokens, valid until the next call. A target's rows are
  // its draft's input, and DFlash 2's rows hold its candidate tokens. The result is empty if this
  // context keeps no rows.
  std::span<const float> rows(std::size_t run, Position count);
  // An MTP layer's own hidden row after the last token of a run that wanted logits.
  std::span<const float> last_row(std::size_t run) const;
  // The floats in each row of rows().
  std::size_t row_width() const { return row_width_; }
  // The floats in each row of Run::rows.
  std::size_t input_width() const { return input_width_; }
  // Makes this context, a target's, keep the hidden rows that `draft` takes as its input.
  void keep_rows_for(const Context& draft);
  // Chooses which of an MTP layer's heads runs the next batches.
  void use_head(int head);
  ContextRole role() const { return role_; }

  // The number of sequences without scratch: as many as were asked for, unless the model allows
  // only one.
  int sequences() const { return sequences_; }
  // The scratch sequence: a spare one through which StateCodec saves and loads spans. There is none
  // if states are kept whole.
  std::optional<SequenceId> scratch() const {
    return has_scratch_ ? std::optional(sequences_) : std::nullopt;
  }
  // Lists the device with the most weights first.
  std::vector<DeviceUse> device_use() const;
  bool keeps_state_on_gpu() const { return keeps_state_on_gpu_; }
  // Whether each of the model's GPUs has so many bytes free.
  bool gpus_have_free(std::size_t bytes) const;
  const Model& model() const { return model_; }
  // The number of KV cells.
  Position size() const;
  int micro_batch() const;
  // The most tokens in one llama_decode. It exceeds micro_batch() only where several GPUs can work
  // on successive micro-batches at once.
  int batch() const;
  // The most tokens of one batch that may have logits.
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
  bool is_computing_ = false;  // nobody has waited for the last batch yet
  std::size_t row_width_ = 0;
  std::size_t input_width_ = 0;
  // For a DFlash draft: the layers whose inputs, side by side, make up one row.
  std::span<const std::int32_t> tapped_layers_;
  std::vector<float> gathered_rows_;
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> threads_{nullptr, nullptr};
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
  // The index in the last batch at which each run starts, and then the batch's length.
  std::vector<int> starts_;
};

// Creates a context. If the scratch sequence does not fit in memory, this tries again without it,
// and states are then kept whole.
std::unique_ptr<Context> open_context(const Model& model, EngineOptions options, ContextRole role,
                                      const Context* target = nullptr);

}  // namespace reprise::engine
