// The way into ggml's CPU back end. hook.cpp is compiled into that back end, and in a portable
// build into each of its modules, so only plain data and function pointers cross this header.
#pragma once

#include <cstddef>

#include "kernels/team.h"

struct ggml_tensor;

namespace reprise::kernels {

// Where `plan` returns true, ggml reserves only that scratch, so `compute` must take the node too.
// ggml computes a node for which `compute` returns false.
struct Hook {
  // Called for each node of a graph, in order, before any of them is computed.
  bool (*plan)(const ggml_tensor& node, int threads, std::size_t& scratch_bytes);
  // Called on each of ggml's threads.
  bool (*compute)(const ggml_tensor& node, const Team& team);
};

}  // namespace reprise::kernels

// Call it once, before a model is loaded. `hook` must live for ever.
extern "C" void reprise_add_hook(const reprise::kernels::Hook* hook);
