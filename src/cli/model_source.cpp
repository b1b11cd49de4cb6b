#include "cli/model_source.h"

#include <spdlog/spdlog.h>

#include "base/error.h"
#include "base/system.h"
#include "cli/hub.h"

namespace reprise::cli {
namespace {

constexpr const char* kDefaultModel = "unsloth/Qwen3.5-0.8B-GGUF:Q8_0";
constexpr const char* kAdvice = "Name a real model with -m FILE.gguf or -hf OWNER/REPO[:QUANT].";

ModelSource from_file(const std::filesystem::path& path) {
  return {.path = path, .name = path.filename().string()};
}

ModelSource from_hub(const HubModel& model, const HubAccess& access, bool with_projector) {
  const ModelFiles files = fetch_model(model, access, with_projector);
  return {.path = files.model, .projector = files.projector, .name = model.name()};
}

ModelSource locate_main_model(const Settings& settings) {
  const bool with_projector = settings.uses_projector && settings.model.projector.path.empty();
  if (!settings.model.path.empty()) return from_file(settings.model.path);
  if (settings.hub_model) return from_hub(*settings.hub_model, settings.hub, with_projector);
  try {
    return from_hub(to_hub_model(kDefaultModel), settings.hub, /*with_projector=*/false);
  } catch (const Error& error) {
    const std::filesystem::path tiny = program_folder() / "tiny-hybrid.gguf";
    if (!std::filesystem::exists(tiny)) {
      throw Error::failed(fmt::format("{}. {}", error.what(), kAdvice));
    }
    spdlog::warn("{}", error.what());
    spdlog::warn("Serving a tiny model with random weights instead: its text is noise. {}",
                 kAdvice);
    return from_file(tiny);
  }
}

}  // namespace

ModelSource locate_model(const Settings& settings) {
  ModelSource source = locate_main_model(settings);
  if (source.projector.empty()) source.projector = settings.model.projector.path;
  source.draft = settings.scheduler.engine.draft.model;
  if (source.draft.empty() && settings.hub_draft) {
    source.draft = fetch_model(*settings.hub_draft, settings.hub, /*with_projector=*/false).model;
  }
  return source;
}

}  // namespace reprise::cli
