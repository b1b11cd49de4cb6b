#include "engine/model/fit.h"

#include <common/fit.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "engine/context.h"
#include "engine/kv/memory_traits.h"
#include "engine/model/weights.h"
#include "engine/speculation/draft_model.h"
#include "engine/vision/projector.h"

namespace reprise::engine {
namespace {

// llama.cpp counts neither a projector nor adapters, so they widen the margins.
std::vector<std::size_t> margins_for(const llama_model* planned, const ModelOptions& model,
                                     const EngineOptions& engine, const FitOptions& options) {
  std::vector<std::size_t> margins = options.margins;
  margins.resize(llama_max_devices(), margins.back());
  for (const AdapterFile& adapter : model.adapters) {
    if (is_regular_file(adapter.path)) margins.front() += file_size(adapter.path);
  }
  if (model.projector.path.empty()) return margins;
  auto bytes = projector_bytes(planned, model.projector, engine);
  const int gpus = llama_model_n_devices(planned);
  if (gpus == 0) margins.front() += bytes[ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)];
  for (int i = 0; i < gpus; ++i) margins[i] += bytes[llama_model_get_device(planned, i)];
  return margins;
}

// A draft model or an MTP layer, whose context is as long as the model's.
struct PlannedDraft {
  PlannedDraft(const llama_model* planned, const ModelOptions& target, const EngineOptions& engine)
      : has_own_file(!engine.draft.model.empty()),
        options(has_own_file ? draft_model_options(target, engine.draft) : target),
        path(options.path.string()),
        weights(options, Tensors::kPlanned),
        context(params_for(
            memory_traits(has_own_file ? load_weights(options, Tensors::kPlanned).get() : planned),
            engine, engine.draft.kind == DraftKind::kMtp ? Role::kMtp : Role::kDraft)) {}

  bool has_own_file;
  ModelOptions options;
  std::string path;
  WeightParams weights;
  llama_context_params context;
  common_fit_extra_model extra{path.c_str(), &weights.params, &context, !has_own_file};
};

}  // namespace

Fitted fit(const ModelOptions& model, const EngineOptions& engine, const FitOptions& options) {
  const auto planned = load_weights(model, Tensors::kPlanned);
  const int gpus = llama_model_n_devices(planned.get());
  std::vector<std::size_t> margins = margins_for(planned.get(), model, engine, options);
  std::optional<PlannedDraft> draft;
  if (engine.draft.has_state()) draft.emplace(planned.get(), model, engine);

  WeightParams weights(model, Tensors::kPlanned);
  llama_context_params context = params_for(memory_traits(planned.get()), engine, Role::kTarget);
  std::vector<float> shares(llama_max_devices());
  std::vector<llama_model_tensor_buft_override> overrides(llama_max_tensor_buft_overrides());
  const common_params_fit_status status = common_fit_params(
      model.path.string().c_str(), &weights.params, &context, shares.data(), overrides.data(),
      margins.data(), options.least_context, draft ? &draft->extra : nullptr, GGML_LOG_LEVEL_ERROR);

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

}  // namespace reprise::engine
