#include "engine/draft_hidden.h"

#include <cstdint>

#include "base/error.h"

// They have C++ linkage. Build 9222 has the first pair and build 10470 the second.
[[gnu::weak]] void llama_set_embeddings_pre_norm(llama_context* context, bool value, bool masked);
[[gnu::weak]] float* llama_get_embeddings_pre_norm_ith(llama_context* context, std::int32_t i);
[[gnu::weak]] void llama_set_embeddings_nextn(llama_context* context, bool value, bool masked);
[[gnu::weak]] float* llama_get_embeddings_nextn_ith(llama_context* context, std::int32_t i);

namespace reprise::engine {
namespace {

template <typename Function>
Function* either(Function* newer, Function* older) {
  if (newer != nullptr) return newer;
  if (older != nullptr) return older;
  throw Error::invalid("--spec-type", "this libllama has no multi-token prediction");
}

}  // namespace

void keep_hidden_rows(llama_context* context, bool of_every_token) {
  either(llama_set_embeddings_nextn, llama_set_embeddings_pre_norm)(context, true, !of_every_token);
}

const float* hidden_row(llama_context* context, int token) {
  return either(llama_get_embeddings_nextn_ith, llama_get_embeddings_pre_norm_ith)(context, token);
}

}  // namespace reprise::engine
