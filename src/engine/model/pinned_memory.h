#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace reprise::engine {

class Model;

// Gives RAM that the model's first GPU copies to and from directly, with no staging buffer between.
// It is slow to allocate, and throws std::bad_alloc. Empty if the device has no such memory.
std::function<std::shared_ptr<std::byte>(std::size_t)> pinned_memory(const Model& model);

}  // namespace reprise::engine
