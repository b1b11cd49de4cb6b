#pragma once

#include "base/producers.h"

namespace reprise::engine {

class Model;

// Returns the back ends and CPU kernels that may compute a part of this model. They round
// differently, so base/producers.h records which of them made a piece of stored state.
Producers producers_of(const Model& model);

}  // namespace reprise::engine
