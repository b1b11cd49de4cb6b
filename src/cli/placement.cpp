#include "cli/placement.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>

#include "engine/model/cpu_kernels.h"
#include "engine/model/fit.h"
#include "engine/model/library.h"
#include "engine/speculation/draft_kind.h"

namespace reprise::cli {
namespace {

bool layers_are_unset(const engine::ModelOptions& model) {
  return model.gpu_layers == -1 && model.tensor_overrides.empty() && model.cpu_expert_layers == 0;
}

// RAM is shared with all else, so there the default has a cap that the trained context does not.
int wanted_context(const Settings& settings, const engine::Fitted& fitted) {
  const bool state_on_gpu =
      fitted.has_gpu && settings.model.gpu_layers != 0 && settings.scheduler.engine.offloads_kv;
  const int trained = fitted.trained_context;
  if (settings.context == 0 || (!settings.context && state_on_gpu)) return trained;
  const int usual = scheduler_options(settings, trained, /*cores=*/1).engine.context;
  return settings.context ? usual : std::max(usual, std::min(settings.fit.least_context, trained));
}

// Returns whether nothing had to be given up.
bool fit_to_memory(Settings& settings) {
  engine::FitOptions options = settings.fit;
  if (settings.context == 0) options.least_context = std::numeric_limits<int>::max();
  const engine::Fitted fitted =
      engine::fit(settings.model, scheduler_options(settings, 0, /*cores=*/1).engine, options);
  const int wanted = wanted_context(settings, fitted);
  const bool moves_layers = fitted.model.gpu_layers != settings.model.gpu_layers;
  settings.context = std::min(wanted, fitted.context);
  settings.model = fitted.model;

  std::string flags = fmt::format("-c {}", *settings.context);
  if (moves_layers) {
    const engine::ModelOptions& model = settings.model;
    flags += fmt::format(" -ngl {}", model.gpu_layers);
    if (!model.tensor_split.empty())
      flags += fmt::format(" -ts {}", fmt::join(model.tensor_split, ","));
    if (const std::size_t layers = model.tensor_overrides.size(); layers > 0) {
      flags += fmt::format(", and the experts of {} layers are moved", layers);
    }
  }
  if (moves_layers || settings.context < wanted)
    spdlog::info("fitted to the free memory: {}", flags);
  if (!fitted.fits) spdlog::warn("the model may not fit in the free memory; -v shows the sizes");
  return !moves_layers && settings.context >= wanted;
}

// A draft's file says what it is.
void take_draft_file(Settings& settings, const std::filesystem::path& file) {
  engine::DraftOptions& draft = settings.scheduler.engine.draft;
  settings.model.loads_mtp = false;
  const std::optional<engine::DraftKind> kind = engine::kind_of_file(file, draft.kind);
  if (!kind) {
    spdlog::warn(
        "Reprise cannot draft with {}, which is EAGLE-3 or DSpark; lookup drafts in its place",
        file.filename().string());
  }
  draft.kind = kind.value_or(engine::DraftKind::kNgram);
  draft.model = kind ? file : std::filesystem::path();
}

void offer_mtp(Settings& settings, bool has_all_it_wants) {
  constexpr int kAnyTrainedContext = std::numeric_limits<int>::max();
  const engine::OwnMtp mtp = engine::own_mtp(
      settings.model, scheduler_options(settings, kAnyTrainedContext, /*cores=*/1).engine,
      settings.fit);
  if (mtp == engine::OwnMtp::kNone) return;
  if (mtp == engine::OwnMtp::kTooLarge || !has_all_it_wants) {
    spdlog::info("the MTP layer is not used, as memory is short; a smaller -c or -np makes room");
    return;
  }
  spdlog::info("drafting with the model's MTP layer; --spec-type none stops that");
  engine::DraftOptions& draft = settings.scheduler.engine.draft;
  draft.kind = engine::DraftKind::kMtp;
  draft.is_default = settings.model.loads_mtp = true;
}

}  // namespace

Settings place_model(Settings settings, const ModelSource& source) {
  settings.model.path = source.path;
  settings.model.projector.path = source.projector;
  if (!source.draft.empty()) take_draft_file(settings, source.draft);

  const bool has_choice =
      !settings.context || (layers_are_unset(settings.model) && engine::has_gpu());
  // With tensor parallelism libllama shows one device for all, whose margin would mean nothing.
  if (settings.model.split_mode == engine::SplitMode::kTensor) return settings;
  const bool has_all_it_wants = !settings.fit.enabled || !has_choice || fit_to_memory(settings);
  if (settings.may_use_mtp) offer_mtp(settings, has_all_it_wants);
  return settings;
}

void open_devices(const Settings& settings) {
  engine::choose_cpu_kernels(settings.cpu_kernels);
  if (settings.numa) engine::use_numa(*settings.numa);
  std::ranges::for_each(settings.rpc_servers, engine::add_rpc_server);
  engine::log_devices();
}

}  // namespace reprise::cli
