// Which saved states this build can load. A rebuild, another CPU or another back end changes
// neither the key nor the format.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/key.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Model;

// Of the KV cache that opens a blob, as it does every span.
std::size_t cell_count(ByteView blob);

// The version of llama.cpp, and of its state format.
Key engine_key();

// Format 1 keyed state by the file of llama.cpp build 9222. Where this engine computes the same
// state for the model, that key stays its name, so that stored entries stay warm. This holds only
// for the model's own spans and partial states, and for no draft that has entries of its own.
Key engine_key_for(const Model& model);

// These give a span or a checkpoint that build 9222 saved in today's layout, and nothing for one
// that has it already. Other bytes throw an Error, or give what libllama refuses.
std::optional<Blob> upgrade_span(const StateLayout& layout, ByteView span, Position tokens);
std::optional<Blob> upgrade_checkpoint(const StateLayout& layout, ByteView checkpoint);

}  // namespace reprise::engine
