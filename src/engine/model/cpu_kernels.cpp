#include "engine/model/cpu_kernels.h"

#include <ggml-backend.h>
#include <spdlog/fmt/fmt.h>

#include "base/error.h"
#include "base/os/system.h"
#include "engine/device/backends.h"
#include "kernels/ggml/nodes.h"
#include "kernels/ggml/readers.h"
#include "kernels/instruction_sets.h"

namespace reprise::engine {
namespace {

// Set by choose_cpu_kernels(), which may be called before or after the library starts.
bool are_kernels_chosen = false;

// In a portable build, the function is in whichever module ggml has chosen for this CPU.
decltype(&reprise_add_hook) find_add_hook() {
#ifdef REPRISE_BACKEND_FOLDER
  const void* in_module = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  void* found = find_export(in_module, "reprise_add_hook");
  if (found == nullptr) throw Error::failed("the CPU's back end is not the one of this archive");
  return reinterpret_cast<decltype(&reprise_add_hook)>(found);
#else
  return reprise_add_hook;
#endif
}

void use_fastest_kernels() {
  const auto sets = kernels::supported_instruction_sets();
  kernels::use_instruction_set(sets.empty() ? nullptr : sets.data());
}

}  // namespace

void start_cpu_kernels() {
  find_add_hook()(&kernels::node_hook());
  if (!are_kernels_chosen) use_fastest_kernels();
  update_device_count();
}

void update_device_count() {
  kernels::set_whole_graphs(ggml_backend_dev_count() == 1);
}

void choose_cpu_kernels(std::string_view choice) {
  are_kernels_chosen = true;
  if (choice == "auto") return use_fastest_kernels();
  if (choice == "off") return kernels::use_instruction_set(nullptr);
  std::string names;
  for (const kernels::InstructionSet& set : kernels::supported_instruction_sets()) {
    if (choice == set.name) return kernels::use_instruction_set(&set);
    names += fmt::format(", {}", set.name);
  }
  throw Error::invalid("--kernels", fmt::format("this CPU runs only auto{} or off", names));
}

std::string describe_cpu_kernels() {
  const kernels::InstructionSet* set = kernels::instruction_set_in_use();
  if (set == nullptr) return "ggml's";
  return fmt::format(
      "Reprise's for {} (matrix products{}, attention, delta net), and ggml's for the rest",
      set->name, wants_repacked_weights() ? " that do not use AMX" : "");
}

bool kernels_attend(const EngineOptions& options) {
  const auto is_taken = [](const std::string& type) {
    return type == "f16" || type == "bf16" || type == "q8_0" || type == "q4_0";
  };
  return kernels::instruction_set_in_use() != nullptr &&
         options.flash_attention != FlashAttention::kOff && is_taken(options.key_type) &&
         is_taken(options.value_type);
}

// Reprise's matrix products do not use AMX, and have not been measured against ggml's that do.
bool wants_repacked_weights() {
  return kernels::instruction_set_in_use() == nullptr ||
         features_of(cpu_device()).find("AMX_INT8") != std::string::npos;
}

}  // namespace reprise::engine
