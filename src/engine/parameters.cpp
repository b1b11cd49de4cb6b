#include "engine/parameters.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"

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

// How many earlier recurrent states libllama keeps, so that rejected draft tokens can be cut off.
// Each snapshot costs one more state for every sequence, so snapshots suit drafts that are short
// and often wrong. N-gram drafts are long and get none. A draft model's drafts are kept within its
// four.
int snapshots(const DraftOptions& draft) {
  constexpr int kForADraftModel = 4;
  if (draft.kind == DraftKind::kMtp) return draft.longest();
  return draft.has_state() ? std::min(draft.longest(), kForADraftModel) : 0;
}

void set_rope(llama_context_params& params, const RopeOptions& rope) {
  constexpr std::array kScalings{LLAMA_ROPE_SCALING_TYPE_NONE, LLAMA_ROPE_SCALING_TYPE_LINEAR,
                                 LLAMA_ROPE_SCALING_TYPE_YARN};
  if (rope.scaling)
    params.rope_scaling_type = kScalings.at(static_cast<std::size_t>(*rope.scaling));
  params.rope_freq_base = rope.frequency_base;
  params.rope_freq_scale = rope.frequency_scale;
  params.yarn_orig_ctx = rope.yarn_context;
  params.yarn_ext_factor = rope.yarn_extrapolation;
  params.yarn_attn_factor = rope.yarn_attention;
  params.yarn_beta_fast = rope.yarn_beta_fast;
  params.yarn_beta_slow = rope.yarn_beta_slow;
}

}  // namespace

llama_context_params context_params(const EngineOptions& options, int sequences) {
  constexpr int kContextPadding = 256;  // libllama rounds up to this after capping the batch
  llama_context_params params = llama_context_default_params();
  params.n_ctx = GGML_PAD(options.context, kContextPadding);
  // Several micro-batches in one call give wrong logits after a restored, wrapped window: libllama
  // plans them all first, and cannot undo what the plan drops. So a call is one micro-batch,
  // unless Context finds that more are safe and quicker.
  params.n_batch = params.n_ubatch = std::max(options.micro_batch, sequences);
  params.n_seq_max = sequences;
  params.n_rs_seq = std::min<std::uint32_t>(snapshots(options.draft), params.n_ubatch / 4);
  params.kv_unified = true;
  params.swa_full = options.full_window;
  params.offload_kqv = options.offloads_kv;
  params.op_offload = options.offloads_ops;
  set_rope(params, options.rope);
  params.n_threads = options.threads;
  params.n_threads_batch = options.batch_threads;
  params.flash_attn_type = flash_attention(options.flash_attention);
  params.type_k = cache_type(options.key_type, "--cache-type-k");
  params.type_v = cache_type(options.value_type, "--cache-type-v");
  // No abort callback: an aborted decode leaves recurrent state half updated.
  return params;
}

}  // namespace reprise::engine
