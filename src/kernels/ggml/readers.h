// Records each node's readers: the nodes that have it as a source. shortcuts.cpp needs them to find
// results that nothing uses. ggml's nodes point only to their sources, and the hook sees one node
// at a time, so the readers are recorded while ggml plans a graph.
#pragma once

#include <span>

struct ggml_tensor;

namespace reprise::kernels {

// Sets whether the CPU computes whole graphs, which it does if there is no other device and no
// `cb_eval`. Only then does the hook see all of a node's readers, so otherwise none are reported.
// No graph may be running during the call.
void set_whole_graphs(bool are_whole);

// Call it for each node of a graph, in order, on the thread that plans the graph.
void record_node(const ggml_tensor& node);
// Call this on the planning thread once computing has begun. The next record_node() on that thread
// then starts a new graph.
void end_recording();

// Returns the node's direct readers, in the graph's order. The result is empty if they are unknown,
// if there are more than two, or if the node is an output of the graph. Any thread that computes
// the graph may call this.
std::span<const ggml_tensor* const> readers_of(const ggml_tensor& node);

}  // namespace reprise::kernels
