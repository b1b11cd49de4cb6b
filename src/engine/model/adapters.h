// Applies a model's LoRA adapters to a context.
#pragma once

#include <span>
#include <string>

struct llama_context;

namespace reprise::engine {

class Model;
struct Adapter;

// Makes a context compute with the model's adapters. `scales` has one for each adapter, or is empty
// for the default scales. The caller must not mix state that was computed under different scales.
// After a change libllama plans its buffers again, so changes should be rare. Throws an Error for
// an activated LoRA (aLoRA), which is not supported.
void apply_adapters(const Model& model, llama_context* context, std::span<const float> scales);

// A string from an adapter's GGUF header, or an empty one.
std::string adapter_metadata(const Adapter& adapter, const char* key);

}  // namespace reprise::engine
