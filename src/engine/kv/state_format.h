// Decides which saved states this build can load, and converts those that an older llama.cpp saved.
// A rebuild, another CPU or another back end changes neither the keys nor the format.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/key.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Model;

// The number of cells in the KV cache with which `blob` starts, as every span does.
std::size_t cell_count(ByteView blob);

// A hash of llama.cpp's version and of its state format's. It is part of the name of stored
// entries.
Key engine_key();

// The key that names this model's stored entries. Cache format 1 used a hash of the library file of
// llama.cpp build 9222. If this engine computes the same state for the model, that old key is
// returned, so that the old entries are still found. Otherwise it is engine_key().
//
// Use this only for the model's own spans and partial states. Whole states, and drafts with entries
// of their own, need engine_key().
Key engine_key_for(const Model& model);

// Each converts a span or a checkpoint that build 9222 saved to this build's layout, and returns
// nothing if it has that layout already. For other bytes they throw an Error, or return a blob that
// libllama refuses.
std::optional<Blob> upgrade_span(const StateLayout& layout, ByteView span, Position tokens);
std::optional<Blob> upgrade_checkpoint(const StateLayout& layout, ByteView checkpoint);

}  // namespace reprise::engine
