#include "engine/kv/memory_traits.h"

#include <llama.h>

#include "engine/model/weights.h"

namespace reprise::engine {

MemoryTraits memory_traits(const llama_model* model) {
  const llama_rope_type rope = llama_model_rope_type(model);
  MemoryTraits traits{.has_pool = !llama_model_is_recurrent(model),
                      .has_axes = rope == LLAMA_ROPE_TYPE_MROPE || rope == LLAMA_ROPE_TYPE_IMROPE,
                      .window = llama_model_n_swa(model)};
  const std::string name = architecture(model);
  if (name == "deepseek4") {
    // Each sequence has a compressed cache of its own, and libllama reports its window as 0.
    traits.has_pool = false;
    traits.window = std::stoi(metadata(model, name + ".attention.sliding_window").value_or("0"));
  }
  // The attention indexer of these two pools its keys in blocks. While any cell belongs to two
  // sequences, libllama caches no pooled key, and every token pools the whole context again.
  traits.shares_cells = name != "qwen4exp" && name != "glm5-next";
  // In a context for several sequences, this model's sparse attention becomes dense, which changes
  // the output.
  traits.is_single_sequence = name == "minimax-m3";
  // This model's graph does not select the rows that want logits, so libllama would return the
  // first token's logits as the last token's.
  traits.needs_all_logits = name == "cogvlm";
  return traits;
}

}  // namespace reprise::engine
