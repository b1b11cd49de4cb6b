// Reprise's own CPU kernels are compiled once for each instruction set. This lists the sets that
// the CPU runs, and holds the process-wide choice among them. ggml/nodes.h connects the chosen
// kernels to ggml, which computes whatever they decline.
#pragma once

#include <span>
#include <string_view>

#include "kernels/operations.h"

namespace reprise::kernels {

struct InstructionSet {
  std::string_view name;
  KernelSet kernels;
};

// The sets that this CPU runs, the fastest first. It is empty except on x86-64 with AVX2.
std::span<const InstructionSet> supported_instruction_sets();

// Chooses one of the supported sets. Null, which is the initial choice, leaves everything to ggml.
// No graph may be running during the call.
void use_instruction_set(const InstructionSet* set);
const InstructionSet* instruction_set_in_use();

}  // namespace reprise::kernels
