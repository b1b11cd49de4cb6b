#include "cli/model_source.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "cli/download/hub.h"

namespace reprise::cli {
namespace {

constexpr const char* kDefaultModel = "unsloth/Qwen3.5-0.8B-GGUF:Q8_0";
constexpr const char* kAdvice = "Name a model with -m FILE.gguf or -hf OWNER/REPO[:QUANT].";

ModelSource from_hub(const HubModel& model, const HubAccess& access, HubWanted wanted) {
  const ModelFiles files = fetch_model(model, access, wanted);
  return {.path = files.model,
          .projector = files.projector,
          .draft = files.draft,
          .name = model.name()};
}

ModelSource locate_main_model(const Settings& settings, HubWanted wanted) {
  const std::filesystem::path& path = settings.model.path;
  if (!path.empty()) return {.path = path, .name = path.filename().string()};
  if (settings.hub_model) return from_hub(*settings.hub_model, settings.hub, wanted);
  try {
    return from_hub(to_hub_model(kDefaultModel), settings.hub, {});
  } catch (const Error& error) {
    throw NoDefaultModel(fmt::format("{}. {}", error.what(), kAdvice));
  }
}

}  // namespace

ModelSource locate_model(const Settings& settings) {
  const engine::DraftOptions& draft = settings.scheduler.engine.draft;
  const bool is_dflash = draft.kind == engine::DraftKind::kDflash;
  // The kind of draft file to look for in a repository, or empty for none.
  std::string_view kind = is_dflash ? kDflashFile : "";
  if (draft.kind == engine::DraftKind::kMtp) kind = kMtpFile;
  if (settings.may_use_mtp) kind = kMtpFile;
  ModelSource source = locate_main_model(
      settings, {.projector = settings.uses_projector && settings.model.projector.path.empty(),
                 .draft = draft.model.empty() && !settings.hub_draft ? kind : ""});
  if (settings.may_use_mtp) source.offered_mtp = std::exchange(source.draft, {});
  if (source.projector.empty()) source.projector = settings.model.projector.path;
  if (!draft.model.empty()) {
    source.draft = draft.model;
  } else if (settings.hub_draft) {
    // The draft is the main file of its own repository, so it comes back as `model`.
    source.draft =
        fetch_model(*settings.hub_draft, settings.hub, {.draft = kind, .is_draft = true}).model;
  }
  if (is_dflash && source.draft.empty()) {
    throw Error::invalid("--spec-type",
                         "no DFlash model came with the model: name one with -md or -hfd");
  }
  return source;
}

}  // namespace reprise::cli
