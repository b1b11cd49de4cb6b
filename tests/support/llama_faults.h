// Makes libllama's calls fail on demand. The linker routes them through llama_faults.cpp.
#pragma once

namespace reprise::testing {

// Each counts calls down, and fails the one that finds it at 0. Negative never fails.
struct LlamaFaults {
  int decode = -1;  // does its work, then reports an abort
  int save = -1;
  int load = -1;
  int tamper = -1;           // this save succeeds with its last byte changed
  int most_sequences = 256;  // a context with more does not fit

  int loads = 0;  // so far
  int saves = 0;
  int decoded_tokens = 0;
  int split_decodes = 0;  // calls with more than one micro-batch
};

// Only for tests that run the engine on their own thread.
LlamaFaults& llama_faults();

}  // namespace reprise::testing
