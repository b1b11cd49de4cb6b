#include "engine/context.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "engine/library.h"
#include "engine/model.h"

namespace reprise::engine {
namespace {

ggml_type cache_type(const std::string& name, const std::string& flag) {
  constexpr std::array kTypes{GGML_TYPE_F32,    GGML_TYPE_F16,  GGML_TYPE_BF16,
                              GGML_TYPE_Q8_0,   GGML_TYPE_Q4_0, GGML_TYPE_Q4_1,
                              GGML_TYPE_IQ4_NL, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1};
  std::string names;
  for (const ggml_type type : kTypes) {
    if (name == ggml_type_name(type)) return type;
    names += std::string(" ") + ggml_type_name(type);
  }
  throw Error::invalid(flag, "must be one of" + names);
}

llama_flash_attn_type flash_attention(FlashAttention choice) {
  if (choice == FlashAttention::kAuto) return LLAMA_FLASH_ATTN_TYPE_AUTO;
  return choice == FlashAttention::kOn ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                       : LLAMA_FLASH_ATTN_TYPE_DISABLED;
}

llama_context_params context_params(const EngineOptions& options, int sequences) {
  constexpr int kContextPadding = 256;  // libllama rounds up to this after capping the batch
  llama_context_params params = llama_context_default_params();
  params.n_ctx = GGML_PAD(options.context, kContextPadding);
  // Several micro-batches in one call give wrong logits after a restored, wrapped window: libllama
  // plans them all first, and cannot undo what the plan drops. So a call is one micro-batch.
  params.n_batch = params.n_ubatch = std::max(options.micro_batch, sequences);
  params.n_seq_max = sequences;
  params.kv_unified = true;
  params.swa_full = false;
  params.n_threads = options.threads;
  params.n_threads_batch = options.batch_threads;
  params.flash_attn_type = flash_attention(options.flash_attention);
  params.type_k = cache_type(options.key_type, "--cache-type-k");
  params.type_v = cache_type(options.value_type, "--cache-type-v");
  // No abort callback: an aborted decode leaves recurrent state half updated.
  return params;
}

template <typename Function>
Function* cpu_function(const char* name) {
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  return reinterpret_cast<Function*>(
      ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(cpu), name));
}

}  // namespace

Context::Context(const Model& model, const EngineOptions& options, int sequences)
    : vocabulary_size_(model.vocabulary().size()), context_(nullptr, llama_free) {
  take_library_error();
  context_.reset(llama_init_from_model(model.handle(), context_params(options, sequences)));
  if (!context_) throw Error::failed("cannot create the context: " + take_library_error());
  if (llama_get_memory(handle()) == nullptr) throw Error::failed("this model does not write text");
  attach_threads(std::max(options.threads, options.batch_threads));
}

// Without a pool of its own, a libllama built without OpenMP starts new threads for every token.
void Context::attach_threads(int count) {
  ggml_threadpool_params params = ggml_threadpool_params_default(count);
  threads_ = {cpu_function<decltype(ggml_threadpool_new)>("ggml_threadpool_new")(&params),
              cpu_function<decltype(ggml_threadpool_free)>("ggml_threadpool_free")};
  llama_attach_threadpool(handle(), threads_.get(), threads_.get());
}

Decoded Context::decode(std::span<const Run> runs) {
  Tokens tokens;
  std::vector<llama_pos> positions;
  std::vector<llama_seq_id> ids(runs.size());
  std::vector<llama_seq_id*> id_lists;
  std::vector<std::int8_t> outputs;
  last_rows_.clear();
  for (std::size_t i = 0; i < runs.size(); ++i) {
    ids[i] = runs[i].sequence;
    for (Position at = runs[i].from; const Token token : runs[i].tokens) {
      tokens.push_back(token);
      positions.push_back(at++);
    }
    id_lists.resize(tokens.size(), &ids[i]);
    outputs.resize(tokens.size(), 0);
    outputs.back() = runs[i].wants_logits ? 1 : 0;
    last_rows_.push_back(length(tokens) - 1);
  }
  std::vector<std::int32_t> id_counts(tokens.size(), 1);

  const int status = llama_decode(handle(), {.n_tokens = length(tokens),
                                             .token = tokens.data(),
                                             .embd = nullptr,
                                             .pos = positions.data(),
                                             .n_seq_id = id_counts.data(),
                                             .seq_id = id_lists.data(),
                                             .logits = outputs.data()});
  llama_synchronize(handle());  // a GPU returns early, and callers time this call
  if (status == 0) return Decoded::kDone;
  return status == 1 ? Decoded::kNoRoom : Decoded::kFailed;
}

std::span<const float> Context::logits(std::size_t run) const {
  return {llama_get_logits_ith(handle(), last_rows_[run]),
          static_cast<std::size_t>(vocabulary_size_)};
}

Position Context::size() const {
  return static_cast<Position>(llama_n_ctx(handle()));
}

int Context::micro_batch() const {
  return static_cast<int>(llama_n_ubatch(handle()));
}

}  // namespace reprise::engine
