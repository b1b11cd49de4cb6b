// Reprise's own CPU kernels, compiled once for each instruction set, and the choice among those.
// ggml/nodes.h connects them to ggml, which computes whatever they do not handle.
#pragma once

#include <span>
#include <string_view>

#include "kernels/operations.h"

namespace reprise::kernels {

struct InstructionSet {
  std::string_view name;
  KernelSet kernels;
};

// Those that this CPU runs, the fastest first. There are none on other CPUs than x86-64.
std::span<const InstructionSet> supported_instruction_sets();

// Chooses one of those for the whole process. Null, as at first, leaves everything to ggml. No
// graph may be running meanwhile.
void use_instruction_set(const InstructionSet* set);
const InstructionSet* instruction_set_in_use();

}  // namespace reprise::kernels
