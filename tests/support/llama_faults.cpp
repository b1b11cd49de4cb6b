#include "support/llama_faults.h"

#include <llama.h>

namespace reprise::testing {

LlamaFaults& llama_faults() {
  thread_local LlamaFaults faults;
  return faults;
}

}  // namespace reprise::testing

namespace {

using reprise::testing::llama_faults;

bool due(int& countdown) {
  if (countdown < 0) return false;
  return --countdown < 0;
}

}  // namespace

extern "C" {

decltype(llama_init_from_model) __real_llama_init_from_model;
decltype(llama_decode) __real_llama_decode;
decltype(llama_state_seq_get_data_ext) __real_llama_state_seq_get_data_ext;
decltype(llama_state_seq_set_data_ext) __real_llama_state_seq_set_data_ext;

llama_context* __wrap_llama_init_from_model(llama_model* model, llama_context_params params) {
  if (static_cast<int>(params.n_seq_max) > llama_faults().most_sequences) return nullptr;
  return __real_llama_init_from_model(model, params);
}

int32_t __wrap_llama_decode(llama_context* context, llama_batch batch) {
  const int32_t status = __real_llama_decode(context, batch);
  if (status == 0) llama_faults().decoded_tokens += batch.n_tokens;
  if (batch.n_tokens > static_cast<int>(llama_n_ubatch(context))) ++llama_faults().split_decodes;
  return due(llama_faults().decode) ? 2 : status;
}

size_t __wrap_llama_state_seq_get_data_ext(llama_context* context, uint8_t* out, size_t size,
                                           llama_seq_id sequence, llama_state_seq_flags flags) {
  ++llama_faults().saves;
  if (due(llama_faults().save)) return 0;
  const size_t written = __real_llama_state_seq_get_data_ext(context, out, size, sequence, flags);
  if (due(llama_faults().tamper)) out[size - 1] ^= 1U;
  return written;
}

size_t __wrap_llama_state_seq_set_data_ext(llama_context* context, const uint8_t* in, size_t size,
                                           llama_seq_id sequence, llama_state_seq_flags flags) {
  ++llama_faults().loads;
  const size_t offered = due(llama_faults().load) ? size - 1 : size;  // fails half way
  return __real_llama_state_seq_set_data_ext(context, in, offered, sequence, flags);
}

}  // extern "C"
