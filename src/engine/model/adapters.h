#pragma once

#include <span>
#include <string>

struct llama_context;

namespace reprise::engine {

class Model;
struct Adapter;

// Makes a context compute with the model's adapters at these scales: one for each, or none for the
// model's own. The caller must keep state apart that was read under others. After a change libllama
// plans its buffers again, so changes should be rare. Throws an Error for an activated LoRA.
void apply_adapters(const Model& model, llama_context* context, std::span<const float> scales);

// A string from an adapter's GGUF header, or an empty one.
std::string adapter_metadata(const Adapter& adapter, const char* key);

}  // namespace reprise::engine
