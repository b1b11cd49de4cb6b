#pragma once

#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Context;
class Model;

// Measures how the context's state divides into spans and checkpoints, by running a few tokens at
// start-up. Spans rely on behaviour that no libllama header promises. So they are used only if the
// memory has a known layout, and saving, loading and saving again gives equal bytes. Otherwise this
// logs why, and sequences are saved whole.
//
// The context's sequences must be empty, and are left empty. Throws an Error if the model cannot
// run a batch at all.
StateLayout probe_layout(const Model& model, Context& context);

}  // namespace reprise::engine
