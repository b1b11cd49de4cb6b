#include "engine/device/self_test.h"

#include <ggml-cpu.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <span>
#include <string_view>

#include "base/error.h"
#include "engine/device/backends.h"
#include "engine/device/test_cases.h"
#include "engine/model/library.h"
#include "engine/model/model.h"
#include "kernels/instruction_sets.h"

namespace reprise::engine {
namespace {

// Bounds on the normalised mean squared error, as llama.cpp's test-backend-ops sets them for
// products and attention. FP4 weights get a looser one on NVIDIA's Blackwell, which rounds their
// inputs to four bits too.
constexpr double kMostError = 5e-4;
constexpr double kMostNativeFp4Error = 2e-2;

using Elements = std::vector<float>;

// The CPU gets one thread, so that the caller is not left with a team of OpenMP's threads.
ggml_backend_ptr open_backend(ggml_backend_dev_t device) {
  take_library_error();
  ggml_backend_ptr backend(ggml_backend_dev_init(device, nullptr));
  if (!backend) {
    throw Error::failed(
        std::format("cannot open {}: {}", ggml_backend_dev_name(device), take_library_error()));
  }
  if (device == cpu_device()) {
    function_of<decltype(ggml_backend_cpu_set_n_threads)>(device, "ggml_backend_set_n_threads")(
        backend.get(), 1);
  }
  return backend;
}

std::optional<Elements> compute_case(const TestCase& one, ggml_backend_t backend) {
  TestGraph graph;
  return graph.compute(one.build(graph), backend);
}

double normalised_error(const Elements& expected, const Elements& found) {
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    errors += std::pow(double{found[i]} - expected[i], 2);
    squares += std::pow(double{expected[i]}, 2);
  }
  return errors == 0 ? 0 : errors / squares;
}

// The test cases, with the results that ggml's reference code gives on the CPU.
class Reference {
 public:
  Reference(const Model& model, const EngineOptions& options) {
    const kernels::InstructionSet* in_use = kernels::instruction_set_in_use();
    kernels::use_instruction_set(nullptr);
    const ggml_backend_ptr cpu = open_backend(cpu_device());
    function_of<decltype(ggml_backend_cpu_set_use_ref)>(
        cpu_device(), "ggml_backend_cpu_set_use_ref")(cpu.get(), true);
    const auto is_finite = [](float element) { return std::isfinite(element); };
    for (TestCase& one : test_cases(model, options)) {
      std::optional<Elements> result = compute_case(one, cpu.get());
      // A case whose reference is not finite is dropped: the model's weights are at fault, and it
      // would say nothing about a device.
      if (result && std::ranges::all_of(*result, is_finite))
        cases_.emplace_back(std::move(one), std::move(*result));
    }
    kernels::use_instruction_set(in_use);
  }

  // Describes the first case that the device gets wrong.
  std::optional<std::string> first_fault(ggml_backend_dev_t device) const {
    const ggml_backend_ptr backend = open_backend(device);
    const bool rounds_to_fp4 = features_of(device).find("NATIVE_FP4") != std::string::npos;
    for (const auto& [one, expected] : cases_) {
      const std::optional<Elements> found = compute_case(one, backend.get());
      const double error = found ? normalised_error(expected, *found) : 0;
      const double bound = one.has_fp4_weights && rounds_to_fp4 ? kMostNativeFp4Error : kMostError;
      if (error <= bound) continue;
      return std::format("{} has an error of {:.2g}, where {:.2g} is allowed", one.name, error,
                         bound);
    }
    return std::nullopt;
  }

 private:
  std::vector<std::pair<TestCase, Elements>> cases_;
};

// Falls back from one instruction set to the next, and finally to ggml's kernels, until one passes.
std::vector<std::string> replace_faulty_kernels(const Reference& reference) {
  const std::span sets = kernels::supported_instruction_sets();
  std::vector<std::string> faults;
  while (const kernels::InstructionSet* set = kernels::instruction_set_in_use()) {
    const std::optional<std::string> fault = reference.first_fault(cpu_device());
    if (!fault) break;
    const kernels::InstructionSet* next = set == &sets.back() ? nullptr : set + 1;
    kernels::use_instruction_set(next);
    faults.push_back(std::format(
        "Reprise's {} kernels fail the self-test: {}. Using --kernels {}; please report this",
        set->name, *fault, next != nullptr ? next->name : "off"));
  }
  return faults;
}

std::string describe_gpu_fault(ggml_backend_dev_t gpu, const std::string& fault) {
  const std::string_view name = ggml_backend_dev_name(gpu);
  return std::format(
      "{} ({}) computes wrong results: {}. Update its driver, {}or leave it out with --device; "
      "--device none runs on the CPU, and --no-self-test skips this test",
      name, ggml_backend_dev_description(gpu), fault,
      name.starts_with("Vulkan") ? "try GGML_VK_DISABLE_COOPMAT=1, " : "");
}

}  // namespace

SelfTest run_self_test(const Model& model, const EngineOptions& options) {
  const std::vector<ggml_backend_dev_t> gpus = gpus_of(model.handle());
  if (gpus.empty() && kernels::instruction_set_in_use() == nullptr) return {};
  const Reference reference(model, options);
  SelfTest result{.replaced_kernels = replace_faulty_kernels(reference)};
  for (ggml_backend_dev_t gpu : gpus) {
    if (const auto fault = reference.first_fault(gpu))
      result.faulty_gpus.push_back(describe_gpu_fault(gpu, *fault));
  }
  return result;
}

}  // namespace reprise::engine
