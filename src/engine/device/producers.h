#pragma once

#include "base/producers.h"

namespace reprise::engine {

class Model;

// The back ends and kernels that may compute a part of this model.
Producers producers_of(const Model& model);

}  // namespace reprise::engine
