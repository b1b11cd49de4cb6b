// Makes libllama's calls fail on demand, and counts them. The linker routes them through
// llama_faults.cpp.
#pragma once

#include <cstddef>

namespace reprise::testing {

// Each counts calls down, and fails the one that finds it at 0. Negative never fails.
struct LlamaFaults {
  int decode = -1;  // does its work, then reports an abort
  int save = -1;
  int load = -1;
  int tamper = -1;           // this save succeeds with its last byte changed
  int poison = -1;           // this save succeeds, and its last numbers are NaN
  int nan_logits = 0;        // so many of the next batches with logits have a NaN among them
  int most_sequences = 256;  // a context with more does not fit

  int loads = 0;  // so far
  int saves = 0;
  int decoded_tokens = 0;
  int split_decodes = 0;  // calls with more than one micro-batch
};

// Counts what a GPU would pay for, and charges it to a clock. libllama still does the real work.
// Like a GPU, it takes one batch and returns at once.
struct SimulatedDevice {
  // In seconds.
  double batch = 0;
  double token = 0;
  double upload = 0;     // of weights in RAM, for a batch of 64 tokens or more
  double new_graph = 0;  // and half of it for the next batch, in which CUDA captures that graph
  double copy = 0;       // of one range of a tensor to the host, for a save
  double saved_byte = 0;

  double now = 0;
  double busy_until = 0;
  int batches_in_graph = 0;
  bool has_work = false;

  int batches = 0;  // so far
  int graphs = 0;
  int waits = 0;  // that the caller asked for, and that found a batch without logits
  int copies = 0;
  std::size_t copied_bytes = 0;
};

// Only for tests that run the engine on their own thread.
LlamaFaults& llama_faults();
SimulatedDevice& simulated_device();

}  // namespace reprise::testing
