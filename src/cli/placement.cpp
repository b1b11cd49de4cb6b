#include "cli/placement.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "base/error.h"
#include "base/os/memory.h"
#include "engine/device/offload.h"
#include "engine/device/self_test.h"
#include "engine/model/cpu_kernels.h"
#include "engine/model/fit.h"
#include "engine/model/library.h"
#include "engine/model/model_file.h"
#include "engine/speculation/draft_kind.h"

namespace reprise::cli {
namespace {

// Whether no flag says which weights go to the GPU. -1 layers is `-ngl auto`.
bool layers_are_unset(const engine::ModelOptions& model) {
  return model.gpu_layers == -1 && model.tensor_overrides.empty() && model.cpu_expert_layers == 0;
}

// The engine options that `settings` lead to, for estimating memory. With `trained_context` 0, an
// unset -c gives a context of 0, which lets engine::fit choose.
engine::EngineOptions engine_options_for(const Settings& settings, int trained_context = 0) {
  return scheduler_options(settings, trained_context, /*cores=*/1).engine;
}

// Whether --fit is on and the flags leave it something to choose. Tensor parallelism is never
// fitted: libllama then presents all GPUs as one device, whose free margin would mean nothing.
bool should_fit(const Settings& settings) {
  return settings.fit.enabled && settings.model.split_mode != engine::SplitMode::kTensor &&
         (!settings.context || (layers_are_unset(settings.model) && engine::has_gpu()));
}

// The context to use if memory allows. Without -c, that is the whole trained context when the KV
// cache is on a GPU. In RAM, which other programs share, the default is capped at kAgentContext, or
// at --fit-ctx if that is larger.
int preferred_context(const Settings& settings, const engine::Fitted& fitted) {
  const bool state_on_gpu =
      fitted.has_gpu && settings.model.gpu_layers != 0 && settings.scheduler.engine.offloads_kv;
  const int trained = fitted.trained_context;
  const bool wants_all = settings.context == 0 || (!settings.context && state_on_gpu);
  if (wants_all) return trained;
  const int usual = engine_options_for(settings, trained).context;
  if (settings.context) return usual;
  return std::max(usual, std::min(settings.fit.least_context.value_or(0), trained));
}

// Settings whose context and layers have been fitted to the free memory.
struct Placement {
  Settings settings;
  int layers_in_ram = 0;          // whole layers that did not fit on a GPU
  bool moves_weights = false;     // fitting changed the number of GPU layers
  bool shortens_context = false;  // the context is less than preferred_context()
  bool fits = true;               // every device keeps its free margin
};

Placement fit_to_memory(const Settings& given) {
  // The most that fitting sets aside for --cache-ram, on a GPU whose memory is the machine's RAM.
  constexpr std::size_t kMostReservedCache = 8192 * kMiB;
  if (!should_fit(given)) return {given};
  engine::FitOptions options = given.fit;
  // `-c 0` asks for the whole trained context, so weights must leave the GPU before it shrinks.
  if (given.context == 0) options.least_context = std::numeric_limits<int>::max();
  if (const auto bytes = given.scheduler.ram_bytes)
    options.cache_bytes = std::min(*bytes, kMostReservedCache);
  const engine::Fitted fitted = engine::fit(given.model, engine_options_for(given), options);
  const int wanted = preferred_context(given, fitted);
  Placement placement{.settings = given,
                      .layers_in_ram = fitted.layers_in_ram,
                      .moves_weights = fitted.model.gpu_layers != given.model.gpu_layers,
                      .shortens_context = fitted.context < wanted,
                      .fits = fitted.fits};
  placement.settings.context = std::min(wanted, fitted.context);
  placement.settings.model = fitted.model;
  return placement;
}

// Whether each device keeps its free margin. Fitting has verified that only if it changed
// something, so the placement is measured again otherwise.
bool keeps_margins(const Placement& placement) {
  constexpr int kAnyTrainedContext = std::numeric_limits<int>::max();
  if (!placement.fits) return false;
  const Settings& settings = placement.settings;
  return placement.moves_weights || placement.shortens_context ||
         engine::fits_as_placed(settings.model, engine_options_for(settings, kAnyTrainedContext),
                                settings.fit);
}

// Whether `placement`, which spends memory on speed, keeps enough of the context that `before` had.
// Context beyond kAgentContext, which is what a coding agent needs, may be given up.
bool keeps_enough_context(const Placement& placement, const Placement& before) {
  const int least = std::min(before.settings.context.value_or(0), engine::kAgentContext);
  return placement.settings.context.value_or(0) >= least;
}

void log_fit(const Placement& placement) {
  const engine::ModelOptions& model = placement.settings.model;
  std::string flags = fmt::format("-c {}", placement.settings.context.value_or(0));
  if (placement.moves_weights) {
    flags += fmt::format(" -ngl {}", model.gpu_layers);
    if (!model.tensor_split.empty())
      flags += fmt::format(" -ts {}", fmt::join(model.tensor_split, ","));
    if (const std::size_t layers = model.tensor_overrides.size(); layers > 0) {
      flags += fmt::format(", and the experts of {} layers are moved", layers);
    }
  }
  if (placement.moves_weights || placement.shortens_context)
    spdlog::info("fitted to the free memory: {}", flags);
  if (!placement.fits) spdlog::warn("the model may not fit in the free memory; -v shows the sizes");
}

// Sets the draft model to `file`, and takes the kind of draft from the file's metadata. For a kind
// that Reprise lacks, it falls back to n-gram lookup.
void set_draft_file(Settings& settings, const std::filesystem::path& file) {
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

// Returns `settings` changed to draft with the model's multi-token prediction (MTP) layer, which is
// in the model's file or in a separate file of its repository. Returns nothing if there is no such
// layer, if a flag has chosen the draft, or with tensor parallelism.
std::optional<Settings> with_default_mtp(Settings settings, const ModelSource& source) {
  if (!settings.may_use_mtp || settings.model.split_mode == engine::SplitMode::kTensor) return {};
  settings.model.loads_mtp = engine::ModelFile(source.path).has_mtp_layer_too();
  if (!settings.model.loads_mtp && source.offered_mtp.empty()) return {};
  engine::DraftOptions& draft = settings.scheduler.engine.draft;
  draft.kind = engine::DraftKind::kMtp;
  draft.is_default = true;
  if (!settings.model.loads_mtp) draft.model = source.offered_mtp;
  return settings;
}

// Returns a placement that drafts with the MTP layer, which nearly doubles the speed of decode.
// Compared with `without`, it may move experts off the GPU and give up context beyond
// kAgentContext, but it may not move a whole layer. Returns nothing if it would cost more than
// that, or if the layer cannot be used.
std::optional<Placement> place_with_mtp(const Settings& given, const ModelSource& source,
                                        const Placement& without) try {
  const std::optional<Settings> drafting = with_default_mtp(given, source);
  if (!drafting) return std::nullopt;
  Placement placement = fit_to_memory(*drafting);
  if (placement.layers_in_ram <= without.layers_in_ram &&
      keeps_enough_context(placement, without) && keeps_margins(placement)) {
    spdlog::info("drafting with the model's MTP layer; --spec-type none stops that");
    return placement;
  }
  spdlog::info("the MTP layer is not used, as memory is short; a smaller -c or -np makes room");
  return std::nullopt;
} catch (const Error& error) {  // the layer is incomplete, or libllama cannot run it
  spdlog::debug("the MTP layer is not used: {}", error.what());
  return std::nullopt;
}

// Turns mmap off if that helps and no flag has chosen how to load. `sent_bytes` are the weights
// that stay in RAM and are sent to the GPU for each batch. Without mmap, libllama loads them into
// pinned buffers, which the GPU reads twice as fast. The system cannot reclaim pinned memory, so
// they may take only two thirds of the free RAM.
void choose_pinning(Settings& settings, std::size_t sent_bytes) {
  engine::Loading& loading = settings.model.loading;
  const bool has_loading_flag = loading.maps.has_value() || loading.locks || loading.direct;
  const bool has_room = sent_bytes <= available_memory() / 3 * 2;
  if (!has_loading_flag && settings.model.host_buffers && has_room) loading.maps = false;
  spdlog::info(
      "{:.0f} MiB of weights stay in RAM: -ub {} {}; batches of {} tokens or more go to the GPU "
      "(GGML_OP_OFFLOAD_MIN_BATCH)",
      in_mib(sent_bytes), engine_options_for(settings).micro_batch,
      loading.maps == false ? "--no-mmap" : "--mmap", engine::offload_threshold());
}

}  // namespace

Settings place_model(Settings settings, const ModelSource& source) {
  constexpr int kLongMicroBatch = 2048;
  settings.model.path = source.path;
  settings.model.projector.path = source.projector;
  if (!source.draft.empty()) set_draft_file(settings, source.draft);
  const auto sent_bytes = [](const Placement& placement) {
    return engine::bytes_sent_to_gpu(placement.settings.model,
                                     engine_options_for(placement.settings));
  };

  Placement placement = fit_to_memory(settings);
  // Each batch pays for sending the weights in RAM to the GPU, so long batches are cheaper per
  // token. They also need more of the GPU's memory, so the model is fitted again, and the longer
  // micro-batch is kept only if it fits.
  if (!settings.micro_batch && sent_bytes(placement) > 0) {
    Settings longer = settings;
    longer.micro_batch = kLongMicroBatch;
    Placement again = fit_to_memory(longer);
    if (keeps_enough_context(again, placement) && keeps_margins(again)) {
      settings = std::move(longer);
      placement = std::move(again);
    }
  }
  if (std::optional<Placement> drafting = place_with_mtp(settings, source, placement))
    placement = std::move(*drafting);
  log_fit(placement);
  if (const std::size_t bytes = sent_bytes(placement); bytes > 0)
    choose_pinning(placement.settings, bytes);
  return placement.settings;
}

void open_devices(const Settings& settings, const ModelSource& source) {
  engine::choose_offload_threshold(engine::ModelFile(source.path));
  engine::choose_cpu_kernels(settings.cpu_kernels);
  if (settings.numa) engine::use_numa(*settings.numa);
  std::ranges::for_each(settings.rpc_servers, engine::add_rpc_server);
  engine::log_devices();
}

void require_working_devices(const Settings& settings, const engine::Model& model) {
  if (!settings.runs_self_test) return;
  const engine::SelfTest found = engine::run_self_test(model, engine_options_for(settings));
  for (const std::string& fault : found.replaced_kernels) spdlog::error("{}", fault);
  if (!found.faulty_gpus.empty())
    throw Error::failed(fmt::format("{}", fmt::join(found.faulty_gpus, ". ")));
}

}  // namespace reprise::cli
