#include "engine/model/adapters.h"

#include <llama.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "engine/model/model.h"

namespace reprise::engine {

void apply_adapters(const Model& model, llama_context* context, std::span<const float> scales) {
  if (model.adapters().empty()) return;
  std::vector<llama_adapter_lora*> handles;
  std::vector<float> chosen;
  for (const Adapter& adapter : model.adapters()) {
    if (llama_adapter_get_alora_n_invocation_tokens(adapter.handle) > 0) {
      throw Error::failed("cannot apply the adapter " + adapter.path.string() +
                          ": it is an activated LoRA, which needs llama-server");
    }
    chosen.push_back(scales.empty() ? adapter.scale : scales[handles.size()]);
    handles.push_back(adapter.handle);
  }
  llama_set_adapters_lora(context, handles.data(), handles.size(), chosen.data());
}

std::string adapter_metadata(const Adapter& adapter, const char* key) {
  std::string value(std::max(0, llama_adapter_meta_val_str(adapter.handle, key, nullptr, 0)), '\0');
  llama_adapter_meta_val_str(adapter.handle, key, value.data(), value.size() + 1);
  return value;
}

}  // namespace reprise::engine
