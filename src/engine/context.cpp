#include "engine/context.h"

#include <llama.h>
#include <spdlog/spdlog.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "base/error.h"
#include "engine/device/backends.h"
#include "engine/model/library.h"
#include "engine/model/model.h"
#include "engine/model/weights.h"
#include "engine/parameters.h"
#include "engine/vision/projector.h"

namespace reprise::engine {
namespace {

bool has_scratch(const MemoryTraits& traits, const EngineOptions& options) {
  return traits.has_pool && !options.whole_states;
}

// Which tokens need the last layer's result. For the others, libllama may skip that layer's
// feed-forward part, but some architectures do so only if they are asked to.
enum class LastLayer : std::uint8_t { kAllTokens, kTokensWithLogits };

// The first call reorders the graph, but ggml keeps its memory plan for the old graph if the number
// of nodes is the same. The second call changes no setting, and only makes libllama plan again.
void shape_last_layer(llama_context* context, LastLayer tokens, bool keeps_hidden_rows) {
  llama_set_embeddings_nextn(context, keeps_hidden_rows,
                             /*masked=*/tokens == LastLayer::kTokensWithLogits);
  llama_set_embeddings_layer_inp(context, 0, false);
}

// Whether libllama can start a micro-batch on the first GPU while the next GPU works on the
// previous one. These are libllama's own conditions, plus one: a model with a sliding window must
// get one micro-batch for each call, as context_params() explains.
bool overlaps_micro_batches(const Model& model, const EngineOptions& options) {
  const ModelOptions& placed = model.options();
  const llama_model* weights = model.handle();
  const int layers = llama_model_n_layer(weights) + llama_model_n_layer_nextn(weights);
  return llama_model_n_devices(weights) > 1 && placed.split_mode == SplitMode::kLayer &&
         (placed.gpu_layers < 0 || placed.gpu_layers > layers) && options.offloads_kv &&
         placed.tensor_overrides.empty() && placed.cpu_expert_layers == 0 &&
         model.traits().window == 0 && !model.traits().needs_all_logits &&
         model.metadata(architecture(weights) + ".attention.causal") != "false";
}

}  // namespace

llama_context_params params_for(const MemoryTraits& traits, const EngineOptions& options,
                                ContextRole role) {
  // Scratch is one more sequence, which costs a recurrent state or a window of device memory.
  const int sequences =
      traits.is_single_sequence ? 1 : options.sequences + (has_scratch(traits, options) ? 1 : 0);
  llama_context_params params = context_params(options, sequences);
  if (role == ContextRole::kMtp || role == ContextRole::kAssistant)
    params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
  // DFlash always runs a whole block, even where the target has no room for so long a draft.
  if (role == ContextRole::kDflash && params.n_ctx > 0) params.n_ctx += params.n_ubatch;
  if (role != ContextRole::kTarget) params.n_rs_seq = 0;
  // Device memory is reserved for n_outputs_max logits, and libllama aborts on more. Each sequence
  // gets room for a model's draft. Longer drafts are rare, so all sequences share the room for one.
  const DraftOptions& draft = options.draft;
  const bool is_target = role == ContextRole::kTarget;
  const bool has_blocks = (is_target && draft.has_state()) || role == ContextRole::kDflash;
  const std::int64_t each = has_blocks ? 1 + std::int64_t{draft.longest()} : 1;
  const std::int64_t shared = is_target ? draft.longest_chain() : 0;
  params.n_outputs_max = std::min<std::int64_t>((sequences * each) + shared, params.n_ubatch);
  if (traits.needs_all_logits) params.n_outputs_max = params.n_ubatch;
  return params;
}

std::unique_ptr<Context> open_context(const Model& model, EngineOptions options, ContextRole role,
                                      const Context* target) {
  try {
    return std::make_unique<Context>(model, options, role, target);
  } catch (const Error& error) {
    if (!has_scratch(model.traits(), options)) throw;
    options.whole_states = true;
    auto context = std::make_unique<Context>(model, options, role, target);
    spdlog::warn("keeping whole states, as a scratch sequence does not fit: {}", error.what());
    return context;
  }
}

Context::Context(const Model& model, const EngineOptions& options, ContextRole role,
                 const Context* target)
    : model_(model),
      vocabulary_size_(model.vocabulary().size()),
      sequences_(model.traits().is_single_sequence ? 1 : options.sequences),
      has_scratch_(has_scratch(model.traits(), options)),
      needs_all_logits_(model.traits().needs_all_logits),
      role_(role),
      most_logits_(static_cast<Position>(params_for(model.traits(), options, role).n_outputs_max)),
      context_(nullptr, llama_free) {
  take_library_error();
  llama_context_params params = params_for(model.traits(), options, role);
  if (target != nullptr) params.ctx_other = target->handle();
  if (role == ContextRole::kTarget && overlaps_micro_batches(model, options)) {
    params.n_batch *= std::max<std::uint32_t>(1, options.batch / params.n_ubatch);
  }
  context_.reset(llama_init_from_model(model.handle(), params));
  if (!context_) throw Error::failed("cannot create the context: " + take_library_error());
  if (llama_get_memory(handle()) == nullptr)
    throw Error::failed("this model does not generate text");
  most_logits_ = std::min(most_logits_, micro_batch());
  keeps_state_on_gpu_ = std::ranges::any_of(
      device_use(), [](const DeviceUse& use) { return use.device != "CPU" && use.state > 0; });
  attach_threads(std::max(options.threads, options.batch_threads));
  if (role == ContextRole::kTarget || role == ContextRole::kDraft) {
    shape_last_layer(handle(), LastLayer::kTokensWithLogits, /*keeps_hidden_rows=*/false);
  } else {
    prepare_to_draft();
  }
}

// Sets up a context whose input is the target's hidden rows. An MTP layer keeps its own row only
// for the tokens that want logits. DFlash 2 keeps one for every token, and DFlash 1 keeps none.
void Context::prepare_to_draft() {
  const llama_model* model = model_.handle();
  input_width_ = row_width_ = llama_model_n_embd_out(model);
  if (role_ == ContextRole::kDflash) {
    input_width_ *= llama_model_target_layer_ids_n(model);
    if (llama_model_dflash_selector_top_k(model) == 0) row_width_ = 0;
    llama_set_causal_attn(handle(), model_.metadata("dflash.attention.causal") == "true");
  }
  const LastLayer tokens =
      role_ == ContextRole::kDflash ? LastLayer::kAllTokens : LastLayer::kTokensWithLogits;
  if (row_width_ > 0) shape_last_layer(handle(), tokens, /*keeps_hidden_rows=*/true);
}

void Context::keep_rows_for(const Context& draft) {
  row_width_ = draft.input_width_;
  const llama_model* model = draft.model_.handle();
  if (draft.role_ == ContextRole::kDflash) {
    shape_last_layer(handle(), LastLayer::kAllTokens, /*keeps_hidden_rows=*/false);
    tapped_layers_ = {llama_model_target_layer_ids(model), llama_model_target_layer_ids_n(model)};
    for (const int layer : tapped_layers_) llama_set_embeddings_layer_inp(handle(), layer, true);
  } else if (row_width_ > 0) {
    shape_last_layer(handle(), LastLayer::kAllTokens, /*keeps_hidden_rows=*/true);
  }
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the handle points to
void Context::use_head(int head) {
  llama_set_nextn_layer_offset(handle(), head);
}

// Without a pool of its own, a libllama built without OpenMP starts new threads for every token.
void Context::attach_threads(int count) {
  ggml_threadpool_params params = ggml_threadpool_params_default(count);
  threads_ = {
      function_of<decltype(ggml_threadpool_new)>(cpu_device(), "ggml_threadpool_new")(&params),
      function_of<decltype(ggml_threadpool_free)>(cpu_device(), "ggml_threadpool_free")};
  llama_attach_threadpool(handle(), threads_.get(), threads_.get());
}

BatchResult Context::run_batch(std::span<const Run> runs) {
  Tokens tokens;
  std::vector<llama_pos> positions;
  std::vector<llama_seq_id> ids(runs.size());
  std::vector<llama_seq_id*> id_lists;
  std::vector<std::int8_t> outputs;
  std::vector<float> rows;
  starts_.assign(1, 0);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    ids[i] = runs[i].sequence;
    for (Position at = runs[i].from; const Token token : runs[i].tokens) {
      tokens.push_back(token);
      positions.push_back(at++);
    }
    id_lists.resize(tokens.size(), &ids[i]);
    if (!needs_all_logits_) outputs.resize(outputs.size() + runs[i].without_logits, 0);
    outputs.resize(tokens.size(), runs[i].wants_all_logits || needs_all_logits_ ? 1 : 0);
    if (runs[i].wants_logits) outputs.back() = 1;
    rows.insert(rows.end(), runs[i].rows.begin(), runs[i].rows.end());
    if (role_ != ContextRole::kDflash) rows.resize(tokens.size() * input_width_);
    starts_.push_back(length(tokens));
  }
  std::vector<std::int32_t> id_counts(tokens.size(), 1);
  // A batch of rows without tokens needs four arrays of positions under M-RoPE. For text, the first
  // three are equal and the last is zero.
  const bool stores_rows = role_ == ContextRole::kDflash && !rows.empty();
  if (stores_rows) {
    positions.resize(4 * tokens.size());
    std::copy_n(positions.begin(), tokens.size(), positions.begin() + length(tokens));
    std::copy_n(positions.begin(), tokens.size(), positions.end() - (2 * std::ssize(tokens)));
  }

  return run_batch(llama_batch{.n_tokens = length(tokens),
                               .token = stores_rows ? nullptr : tokens.data(),
                               .embd = rows.empty() ? nullptr : rows.data(),
                               .pos = positions.data(),
                               .n_seq_id = id_counts.data(),
                               .seq_id = id_lists.data(),
                               .logits = outputs.data()});
}

void Context::run_probe_token(SequenceId sequence, Position at) {
  const std::array<Token, 1> token{at % 2};
  const std::vector<float> row(input_width_);
  const Run run{sequence, at, token, /*wants_logits=*/role_ != ContextRole::kDflash, false, row};
  if (run_batch({&run, 1}) != BatchResult::kDone) {
    throw Error::failed("the model cannot decode: " + take_library_error());
  }
}

BatchResult Context::run_batch(SequenceId sequence, const ImageEmbedding& image, Position from,
                               Position to) {
  const Position count = to - from;
  const std::size_t width = image.rows.size() / image.axes.front().size();
  std::vector<llama_pos> positions;
  for (const std::vector<Position>& axis : image.axes) {
    positions.insert(positions.end(), axis.begin() + from, axis.begin() + to);
  }
  std::vector<std::int32_t> id_counts(count, 1);
  std::vector<llama_seq_id*> id_lists(count, &sequence);
  std::vector<std::int8_t> outputs(count, needs_all_logits_ ? 1 : 0);
  starts_ = {0, count};

  llama_set_causal_attn(handle(), image.is_causal);
  const BatchResult result = run_batch(llama_batch{.n_tokens = count,
                                                   .embd = image.rows.subspan(from * width).data(),
                                                   .pos = positions.data(),
                                                   .n_seq_id = id_counts.data(),
                                                   .seq_id = id_lists.data(),
                                                   .logits = outputs.data()});
  llama_set_causal_attn(handle(), true);
  return result;
}

BatchResult Context::run_batch(const llama_batch& batch) {
  // Mapped weights change with their file, so the file is checked before and after the batch.
  if (model_.changed_file() != nullptr) return BatchResult::kFailed;
  const int status = llama_decode(handle(), batch);
  const bool has_logits = std::ranges::count(std::span(batch.logits, batch.n_tokens), 1) > 0;
  is_computing_ =
      status == 0 && role_ == ContextRole::kTarget && batch.embd == nullptr && !has_logits;
  if (!is_computing_) llama_synchronize(handle());
  if (model_.changed_file() != nullptr) return BatchResult::kFailed;
  if (status == 0) return BatchResult::kDone;
  return status == 1 ? BatchResult::kNoRoom : BatchResult::kFailed;
}

void Context::wait() {
  if (!is_computing_) return;
  llama_synchronize(handle());
  if (model_.changed_file() != nullptr) throw Error::failed("the model's file has changed");
  is_computing_ = false;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the handle points to
void Context::zero_memory() {
  llama_synchronize(handle());
  llama_memory_clear(llama_get_memory(handle()), /*data=*/true);
}

bool Context::gpus_have_free(std::size_t bytes) const {
  return std::ranges::all_of(gpus_of(model_.handle()), [bytes](ggml_backend_dev_t gpu) {
    std::size_t free = 0;
    std::size_t total = 0;
    ggml_backend_dev_memory(gpu, &free, &total);
    return free >= bytes;
  });
}

std::span<const float> Context::logits(std::size_t run) const {
  return logits(run, starts_[run + 1] - starts_[run] - 1);
}

std::span<const float> Context::logits(std::size_t run, Position token) const {
  return {llama_get_logits_ith(handle(), starts_[run] + token),
          static_cast<std::size_t>(vocabulary_size_)};
}

std::span<const float> Context::rows(std::size_t run, Position count) {
  if (row_width_ == 0) return {};
  if (tapped_layers_.empty()) {
    return {llama_get_embeddings_nextn_ith(handle(), starts_[run]), count * row_width_};
  }
  const std::size_t width = row_width_ / tapped_layers_.size();
  gathered_rows_.resize(count * row_width_);
  for (std::size_t tap = 0; tap < tapped_layers_.size(); ++tap) {
    const float* inputs = llama_get_embeddings_layer_inp(handle(), tapped_layers_[tap]);
    for (Position token = 0; token < count; ++token) {
      std::copy_n(inputs + ((starts_[run] + token) * width), width,
                  &gathered_rows_[(token * row_width_) + (tap * width)]);
    }
  }
  return gathered_rows_;
}

std::span<const float> Context::last_row(std::size_t run) const {
  if (row_width_ == 0) return {};
  return {llama_get_embeddings_nextn_ith(handle(), starts_[run + 1] - 1), row_width_};
}

Position Context::size() const {
  return static_cast<Position>(llama_n_ctx(handle()));
}

std::vector<DeviceUse> Context::device_use() const {
  std::vector<DeviceUse> uses;
  for (const auto& [buffer, bytes] : llama_get_memory_breakdown(handle())) {
    ggml_backend_dev_t device = ggml_backend_buft_get_device(buffer);
    const bool is_cpu = device == nullptr || ggml_backend_buft_is_host(buffer);
    const std::string name = is_cpu ? "CPU" : ggml_backend_dev_name(device);
    auto use = std::ranges::find(uses, name, &DeviceUse::device);
    if (use == uses.end())
      use = uses.insert(use, {.device = name, .shares_ram = is_cpu || shares_ram(device)});
    use->weights += bytes.model;
    use->state += bytes.context;
    use->work += bytes.compute;
  }
  std::ranges::sort(uses, std::greater(), &DeviceUse::weights);
  return uses;
}

int Context::batch() const {
  return static_cast<int>(llama_n_batch(handle()));
}

int Context::micro_batch() const {
  return static_cast<int>(llama_n_ubatch(handle()));
}

}  // namespace reprise::engine
