#include "kernels/ggml/readers.h"

#include <ggml-backend.h>
#include <ggml.h>

#include <array>
#include <deque>

namespace reprise::kernels {
namespace {

struct Readers {
  std::array<const ggml_tensor*, 2> nodes{};
  std::size_t count = 0;
};

// A node's `extra` field points to its entry here. Entries are reused for the planning thread's
// next graph.
struct ReaderPool {
  std::deque<Readers> entries;
  std::size_t used = 0;
};

bool graphs_are_whole = false;
thread_local ReaderPool reader_pool;

// Whether the node's `extra` is free to use. ggml's CPU back end uses that field only for repacked
// weights, which are not in a host buffer.
bool has_entry(const ggml_tensor& node) {
  return graphs_are_whole && node.op != GGML_OP_NONE && node.buffer != nullptr &&
         ggml_backend_buffer_is_host(node.buffer);
}

}  // namespace

void set_whole_graphs(bool are_whole) {
  graphs_are_whole = are_whole;
}

void record_node(const ggml_tensor& node) {
  if (has_entry(node)) {
    if (reader_pool.used == reader_pool.entries.size()) reader_pool.entries.emplace_back();
    const_cast<ggml_tensor&>(node).extra = &(reader_pool.entries[reader_pool.used++] = {});
  }
  // An empty view is not a reader. Other empty nodes are: if no token wants logits, an empty
  // GET_ROWS is what shows that the last layer's result is not needed.
  if (node.op == GGML_OP_VIEW && ggml_is_empty(&node)) return;
  for (const ggml_tensor* source : node.src) {
    if (source == nullptr || source == &node || !has_entry(*source)) continue;
    auto& readers = *static_cast<Readers*>(source->extra);
    if (readers.count < readers.nodes.size()) readers.nodes.at(readers.count) = &node;
    ++readers.count;
  }
}

void end_recording() {
  reader_pool.used = 0;
}

std::span<const ggml_tensor* const> readers_of(const ggml_tensor& node) {
  if (!has_entry(node) || (node.flags & GGML_TENSOR_FLAG_OUTPUT) != 0) return {};
  const auto& readers = *static_cast<const Readers*>(node.extra);
  if (readers.count > readers.nodes.size()) return {};
  return {readers.nodes.data(), readers.count};
}

}  // namespace reprise::kernels
