#include "support/llama_faults.h"

#include <llama.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace reprise::testing {

LlamaFaults& llama_faults() {
  thread_local LlamaFaults faults;
  return faults;
}

SimulatedDevice& simulated_device() {
  thread_local SimulatedDevice device;
  return device;
}

}  // namespace reprise::testing

namespace {

using reprise::testing::llama_faults;
using reprise::testing::simulated_device;

thread_local bool is_saving = false;

// Counts one call, and returns whether it is the one that must go wrong.
bool due(int& countdown) {
  if (countdown < 0) return false;
  return --countdown < 0;
}

// Advances the simulated clock until the device is idle.
void finish_work() {
  auto& device = simulated_device();
  device.now = std::max(device.now, device.busy_until);
  device.has_work = false;
}

// Waits for the previous batch, and makes the device busy for the cost of this one.
void start_work(int tokens, bool has_new_graph, bool has_logits) {
  finish_work();
  auto& device = simulated_device();
  ++device.batches;
  if (has_new_graph) ++device.graphs;
  device.batches_in_graph = has_new_graph ? 1 : device.batches_in_graph + 1;
  const double warming = device.batches_in_graph <= 2 ? 1.0 / device.batches_in_graph : 0;
  device.busy_until =
      device.now + device.batch + (tokens * device.token) + (warming * device.new_graph);
  if (tokens >= 64) device.busy_until += device.upload;
  device.has_work = !has_logits;
}

}  // namespace

extern "C" {

decltype(llama_init_from_model) __real_llama_init_from_model;
decltype(llama_decode) __real_llama_decode;
decltype(llama_synchronize) __real_llama_synchronize;
decltype(ggml_backend_tensor_get) __real_ggml_backend_tensor_get;
decltype(llama_state_seq_get_data_ext) __real_llama_state_seq_get_data_ext;
decltype(llama_state_seq_set_data_ext) __real_llama_state_seq_set_data_ext;

llama_context* __wrap_llama_init_from_model(llama_model* model, llama_context_params params) {
  if (static_cast<int>(params.n_seq_max) > llama_faults().most_sequences) return nullptr;
  return __real_llama_init_from_model(model, params);
}

int32_t __wrap_llama_decode(llama_context* context, llama_batch batch) {
  const int reused = llama_perf_context(context).n_reused;
  const int32_t status = __real_llama_decode(context, batch);
  const bool has_logits = std::ranges::count(std::span(batch.logits, batch.n_tokens), 1) > 0;
  start_work(batch.n_tokens, llama_perf_context(context).n_reused == reused, has_logits);
  if (status == 0 && has_logits && llama_faults().nan_logits > 0) {
    --llama_faults().nan_logits;
    llama_get_logits(context)[77] = NAN;
  }
  if (status == 0) llama_faults().decoded_tokens += batch.n_tokens;
  if (batch.n_tokens > static_cast<int>(llama_n_ubatch(context))) ++llama_faults().split_decodes;
  return due(llama_faults().decode) ? 2 : status;
}

void __wrap_llama_synchronize(llama_context* context) {
  __real_llama_synchronize(context);
  if (simulated_device().has_work) ++simulated_device().waits;
  finish_work();
}

void __wrap_ggml_backend_tensor_get(const ggml_tensor* tensor, void* out, size_t offset,
                                    size_t size) {
  __real_ggml_backend_tensor_get(tensor, out, offset, size);
  if (!is_saving) return;
  auto& device = simulated_device();
  ++device.copies;
  device.copied_bytes += size;
  device.now += device.copy + (device.saved_byte * static_cast<double>(size));
}

size_t __wrap_llama_state_seq_get_data_ext(llama_context* context, uint8_t* out, size_t size,
                                           llama_seq_id sequence, llama_state_seq_flags flags) {
  ++llama_faults().saves;
  if (due(llama_faults().save)) return 0;
  finish_work();
  is_saving = true;
  const size_t written = __real_llama_state_seq_get_data_ext(context, out, size, sequence, flags);
  is_saving = false;
  if (due(llama_faults().poison)) std::ranges::fill(std::span(out, size).last(64), 0xFF);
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
