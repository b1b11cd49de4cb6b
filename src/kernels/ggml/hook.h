// Lets Reprise compute nodes of a graph in place of ggml's CPU back end, without patching ggml.
// hook.cpp is compiled into that back end, and in a portable build into each of its loadable
// modules. So only plain data and function pointers may cross this header.
#pragma once

#include <cstddef>

#include "kernels/team.h"

struct ggml_tensor;

namespace reprise::kernels {

// Each function returns whether the hook takes the node. If it does not, ggml computes the node. If
// `plan` takes a node, `compute` must take it too, because ggml then reserves only the hook's
// scratch memory and not its own.
struct Hook {
  // Called for each node of a graph, in order, before any of them is computed.
  bool (*plan)(const ggml_tensor& node, int threads, std::size_t& scratch_bytes);
  // Called on each of ggml's threads.
  bool (*compute)(const ggml_tensor& node, const Team& team);
};

}  // namespace reprise::kernels

// Registers the hook. Call this once, before a model is loaded. `hook` must live until the process
// ends.
extern "C" void reprise_add_hook(const reprise::kernels::Hook* hook);
