#include "engine/context.h"

#include <llama.h>

#include <algorithm>
#include <string>

#include "base/error.h"
#include "engine/library.h"
#include "engine/model.h"
#include "engine/parameters.h"

namespace reprise::engine {
namespace {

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
