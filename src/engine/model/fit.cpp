#include "engine/model/fit.h"

#include <common/fit.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/os/memory.h"
#include "engine/context.h"
#include "engine/device/backends.h"
#include "engine/kv/memory_traits.h"
#include "engine/model/library.h"
#include "engine/model/model_file.h"
#include "engine/model/weight_params.h"
#include "engine/model/weights.h"
#include "engine/speculation/draft_kind.h"
#include "engine/vision/projector.h"

namespace reprise::engine {
namespace {

// llama.cpp does not count the RAM cache, a projector or adapters, so they widen the margins.
std::vector<std::size_t> margins_for(const llama_model* planned, const ModelOptions& model,
                                     const EngineOptions& engine, const FitOptions& options) {
  std::vector<std::size_t> margins = options.margins;
  margins.resize(llama_max_devices(), margins.back());
  if (llama_model_n_devices(planned) > 0 && shares_ram(llama_model_get_device(planned, 0))) {
    margins.front() += options.cache_bytes;
  }
  for (const AdapterFile& adapter : model.adapters) {
    if (is_regular_file(adapter.path)) margins.front() += file_size(adapter.path);
  }
  if (model.projector.path.empty()) return margins;
  auto bytes = projector_bytes(planned, model.projector, engine);
  const int gpus = llama_model_n_devices(planned);
  if (gpus == 0) margins.front() += bytes[cpu_device()];
  for (int i = 0; i < gpus; ++i) margins[i] += bytes[llama_model_get_device(planned, i)];
  return margins;
}

using PlannedContext = std::unique_ptr<llama_context, void (*)(llama_context*)>;

// Creates a context that is sized but not allocated. Returns null if libllama refuses it, and
// creating the real context will then report why.
PlannedContext plan_context(llama_model* planned, const llama_context_params& params) {
  return {llama_init_from_model(planned, params), llama_free};
}

// The plan of a draft model, MTP layer or DFlash, as llama.cpp's fitting needs it. The draft's
// context is as long as the target's.
struct PlannedDraft {
  PlannedDraft(const std::shared_ptr<llama_model>& planned, const ModelOptions& target,
               const EngineOptions& engine)
      : has_own_file(!engine.draft.model.empty()),
        options(has_own_file ? draft_model_options(target, engine.draft) : target),
        path(options.path.string()),
        weights(options, Tensors::kPlanned),
        model(has_own_file ? load_weights(options, Tensors::kPlanned) : planned),
        role(role_of(engine.draft.kind, model.get())),
        context(params_for(memory_traits(model.get()), engine, role)) {
    check_draft_matches(planned.get(), model.get(), engine.draft.kind, options.path);
    if (role != ContextRole::kAssistant && role != ContextRole::kDflash) return;
    target_context = plan_context(
        planned.get(), params_for(memory_traits(planned.get()), engine, ContextRole::kTarget));
    context.ctx_other = target_context.get();
  }

  bool has_own_file;
  ModelOptions options;
  std::string path;
  WeightParams weights;
  std::shared_ptr<llama_model> model;
  ContextRole role;
  llama_context_params context;
  // Gemma 4's assistant and DFlash use parts of the target's context.
  PlannedContext target_context{nullptr, llama_free};
  common_fit_extra_model extra{path.c_str(), &weights.params, &context, !has_own_file};
};

using BytesLeft = std::map<ggml_backend_dev_t, std::int64_t>;

// The bytes that each device would have left beyond its margin, which are negative where the plan
// does not fit. RAM is left out unless it holds state, because otherwise the plan adds nothing to
// it. Returns nothing if a context cannot be planned.
std::optional<BytesLeft> bytes_left(const std::shared_ptr<llama_model>& planned,
                                    const ModelOptions& model, const EngineOptions& engine,
                                    const FitOptions& options) {
  ggml_backend_dev_t cpu = cpu_device();
  BytesLeft left;
  bool has_state_in_ram = false;
  const auto count = [&](const PlannedContext& context, bool with_weights) {
    if (!context) return false;
    for (const auto& [buffer, bytes] : llama_get_memory_breakdown(context.get())) {
      ggml_backend_dev_t device = ggml_backend_buft_get_device(buffer);
      if (device == nullptr || ggml_backend_buft_is_host(buffer)) device = cpu;
      has_state_in_ram |= device == cpu && bytes.context > 0;
      left[device] -= static_cast<std::int64_t>(bytes.total() - (with_weights ? 0 : bytes.model));
    }
    return true;
  };
  const llama_context_params own =
      params_for(memory_traits(planned.get()), engine, ContextRole::kTarget);
  if (!count(plan_context(planned.get(), own), true)) return std::nullopt;
  if (engine.draft.has_state()) {
    const PlannedDraft draft(planned, model, engine);
    if (!count(plan_context(draft.model.get(), draft.context), draft.has_own_file)) return {};
  }
  const std::vector<std::size_t> margins = margins_for(planned.get(), model, engine, options);
  for (auto& [device, bytes] : left) {
    std::size_t free = 0;
    std::size_t total = 0;
    ggml_backend_dev_memory(device, &free, &total);
    if (device == cpu) free = std::min(free, available_memory());
    std::size_t margin = margins.front();
    for (int i = 0; i < llama_model_n_devices(planned.get()); ++i) {
      if (llama_model_get_device(planned.get(), i) == device) margin = margins[i];
    }
    bytes += static_cast<std::int64_t>(free) - static_cast<std::int64_t>(margin);
  }
  if (!has_state_in_ram) left.erase(cpu);
  return left;
}

int whole_layers_in_ram(const llama_model* planned, const ModelOptions& model) {
  const int output = 1;
  const int mtp = model.loads_mtp ? llama_model_n_layer_nextn(planned) : 0;
  const int layers = llama_model_n_layer(planned) + mtp + output;
  return model.gpu_layers < 0 ? 0 : std::max(0, layers - model.gpu_layers);
}

// Calls llama.cpp's fitting, which shrinks the context no further than `least_context`.
Fitted fit_with_floor(int least_context, const std::shared_ptr<llama_model>& planned,
                      const ModelOptions& model, const EngineOptions& engine,
                      const FitOptions& options) {
  const int gpus = llama_model_n_devices(planned.get());
  std::vector<std::size_t> margins = margins_for(planned.get(), model, engine, options);
  std::optional<PlannedDraft> draft;
  if (engine.draft.has_state()) draft.emplace(planned, model, engine);

  WeightParams weights(model, Tensors::kPlanned);
  llama_context_params context =
      params_for(memory_traits(planned.get()), engine, ContextRole::kTarget);
  std::vector<float> shares(llama_max_devices());
  std::vector<llama_model_tensor_buft_override> overrides(llama_max_tensor_buft_overrides());
  const common_params_fit_status status = common_fit_params(
      model.path.string().c_str(), &weights.params, &context, shares.data(), overrides.data(),
      margins.data(), least_context, draft ? &draft->extra : nullptr, GGML_LOG_LEVEL_ERROR);

  const int trained = llama_model_n_ctx_train(planned.get());
  Fitted fitted{.model = model,
                .context = context.n_ctx > 0 ? static_cast<int>(context.n_ctx) : trained,
                .trained_context = trained,
                .has_gpu = gpus > 0,
                .fits = status == COMMON_PARAMS_FIT_STATUS_SUCCESS};
  if (!fitted.fits || weights.params.n_gpu_layers == model.gpu_layers) return fitted;
  fitted.model.gpu_layers = weights.params.n_gpu_layers;
  if (gpus > 1) fitted.model.tensor_split.assign(shares.begin(), shares.begin() + gpus);
  for (const auto& [pattern, buffer] : overrides) {
    if (pattern == nullptr) break;
    fitted.model.tensor_overrides.push_back({pattern, ggml_backend_buft_name(buffer)});
  }
  return fitted;
}

}  // namespace

// Moving experts to RAM costs a MoE little speed, so a MoE keeps kAgentContext. Moving whole layers
// costs much more, so a dense model first shrinks to kDenseContext. If the model still does not
// fit, any context is better than none.
Fitted fit(const ModelOptions& model, const EngineOptions& engine, const FitOptions& options) {
  constexpr int kLastResort = 4096;
  const auto planned = load_weights(model, Tensors::kPlanned);
  const int usual = llama_model_n_expert(planned.get()) > 1 ? kAgentContext : kDenseContext;
  Fitted fitted =
      fit_with_floor(options.least_context.value_or(usual), planned, model, engine, options);
  if (!fitted.fits && !options.least_context && engine.context == 0) {
    fitted = fit_with_floor(kLastResort, planned, model, engine, options);
  }
  fitted.layers_in_ram = whole_layers_in_ram(planned.get(), fitted.model);
  return fitted;
}

bool fits_as_placed(const ModelOptions& model, EngineOptions engine, const FitOptions& options) {
  const auto planned = load_weights(model, Tensors::kPlanned);
  if (engine.context == 0) engine.context = llama_model_n_ctx_train(planned.get());
  const std::optional<BytesLeft> left = bytes_left(planned, model, engine, options);
  if (!left) throw Error::failed("cannot plan the context: " + take_library_error());
  return std::ranges::all_of(*left, [](const auto& device) { return device.second >= 0; });
}

std::size_t bytes_sent_to_gpu(const ModelOptions& model, EngineOptions engine) {
  if (!engine.offloads_ops || !has_gpu()) return 0;
  const auto planned = load_weights(model, Tensors::kPlanned);
  const std::vector<ggml_backend_dev_t> gpus = gpus_of(planned.get());
  if (gpus.empty() || shares_ram(gpus.front())) return 0;
  engine.context = engine.micro_batch;
  const PlannedContext context = plan_context(
      planned.get(), params_for(memory_traits(planned.get()), engine, ContextRole::kTarget));
  if (!context) return 0;
  std::size_t in_ram = 0;
  for (const auto& [buffer, bytes] : llama_get_memory_breakdown(context.get())) {
    if (ggml_backend_buft_is_host(buffer)) in_ram += bytes.model;
  }
  for (const TensorInFile& tensor : ModelFile(model.path).tensors) {
    if (tensor.is_lookup_table()) in_ram -= std::min<std::size_t>(in_ram, tensor.bytes);
  }
  return in_ram > llama_model_size(planned.get()) / 100 ? in_ram : 0;
}

}  // namespace reprise::engine
