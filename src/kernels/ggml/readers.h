// Which nodes read each node's result. ggml's nodes point only to their sources, and the hook sees
// one node at a time, so this is noted while a graph is planned.
#pragma once

#include <span>

struct ggml_tensor;

namespace reprise::kernels {

// Says whether the CPU computes whole graphs: there is no other device, and no `cb_eval`. Only then
// are all of a node's readers seen, so until it is set, no node has any. No graph may be running
// meanwhile.
void set_whole_graphs(bool are_whole);

// Call it for each node of a graph, in order, on the thread that plans the graph.
void record_node(const ggml_tensor& node);
// Call it on that thread once computing has begun. Its next node then starts a new graph.
void end_recording();

// The nodes that read this one directly, in order. It is empty if they are unknown or more than
// two, and if the caller of the graph reads the node too. Any thread that computes the graph may
// ask.
std::span<const ggml_tensor* const> readers_of(const ggml_tensor& node);

}  // namespace reprise::kernels
