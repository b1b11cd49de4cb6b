#include "kernels/instruction_sets.h"

#include <vector>

namespace reprise::kernels {

// Highway's names for AVX2, and for AVX-512 as of Ice Lake and Zen 4.
namespace N_AVX2 {
KernelSet kernel_set();
}
namespace N_AVX3_DL {
KernelSet kernel_set();
}

namespace {

const InstructionSet* chosen_set = nullptr;

// This asks the compiler's built-ins, because Highway's own detection is in its compiled library,
// which MinGW cannot link.
std::vector<InstructionSet> detect_instruction_sets() {
  std::vector<InstructionSet> sets;
#ifdef REPRISE_X86_KERNELS
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("f16c")) {
    return sets;
  }
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi2") &&
      __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bitalg") && __builtin_cpu_supports("gfni")) {
    sets.push_back({"avx512", N_AVX3_DL::kernel_set()});
  }
  sets.push_back({"avx2", N_AVX2::kernel_set()});
#endif
  return sets;
}

}  // namespace

std::span<const InstructionSet> supported_instruction_sets() {
  static const std::vector<InstructionSet> sets = detect_instruction_sets();
  return sets;
}

void use_instruction_set(const InstructionSet* set) {
  chosen_set = set;
}

const InstructionSet* instruction_set_in_use() {
  return chosen_set;
}

}  // namespace reprise::kernels
