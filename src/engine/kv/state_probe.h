#pragma once

#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Context;
class Model;

// Finds how the context's state comes apart, by reading a few tokens. Spans rest on behaviour that
// no libllama header promises, so they are used only if the memory has a known layout and save,
// load, save gives equal bytes. Otherwise this logs why, and states are kept whole.
//
// The context's sequences must be empty, and are left so. Throws if the model cannot decode at all.
StateLayout probe_layout(const Model& model, Context& context);

}  // namespace reprise::engine
