// Makes libllama's calls fail on demand, counts them, and simulates what they would cost on a GPU.
// The linker's --wrap option routes the calls through llama_faults.cpp.
#pragma once

#include <cstddef>

namespace reprise::testing {

// The first five fields are countdowns. Each call of that kind lowers its field, and the call that
// finds it at 0 goes wrong. A negative value never does.
struct LlamaFaults {
  int decode = -1;           // llama_decode does its work, and then reports an abort
  int save = -1;             // saving a sequence's state fails
  int load = -1;             // loading it fails half way
  int tamper = -1;           // a save succeeds, but its last byte is changed
  int poison = -1;           // a save succeeds, but its last numbers are NaN
  int nan_logits = 0;        // this many of the next batches with logits get a NaN among them
  int most_sequences = 256;  // creating a context with more sequences fails

  // Counts of what has happened so far.
  int loads = 0;
  int saves = 0;
  int decoded_tokens = 0;
  int split_decodes = 0;  // calls of llama_decode with more than one micro-batch
};

// Counts what a GPU would pay for, and charges it to a simulated clock. libllama still does the
// real work. Like a GPU, the device accepts one batch and returns at once, and the next call that
// needs the result waits for it.
struct SimulatedDevice {
  // The costs in seconds, which a test sets.
  double batch = 0;
  double token = 0;
  double upload = 0;     // of weights that are kept in RAM, for a batch of 64 tokens or more
  double new_graph = 0;  // the next batch pays half again, while CUDA captures the graph
  double copy = 0;       // of one range of a tensor to the host, for a save
  double saved_byte = 0;

  // The simulated time, and the device's state.
  double now = 0;
  double busy_until = 0;
  int batches_in_graph = 0;  // since the graph was last built
  bool has_work = false;     // a batch without logits has not been waited for

  // Counts of what has happened so far.
  int batches = 0;
  int graphs = 0;
  int waits = 0;  // calls of llama_synchronize that found a batch without logits
  int copies = 0;
  std::size_t copied_bytes = 0;
};

// Both are thread-local, so they work only in tests that run the engine on the test's own thread.
LlamaFaults& llama_faults();
SimulatedDevice& simulated_device();

}  // namespace reprise::testing
