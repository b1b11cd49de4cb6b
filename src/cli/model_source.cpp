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

ModelSource from_hub(const HubModel& model, bool offline) {
  return {.path = fetch_model(model, offline), .name = model.name()};
}

}  // namespace

ModelSource locate_model(const Settings& settings) {
  if (!settings.model.path.empty()) return from_file(settings.model.path);
  if (settings.hub_model) return from_hub(*settings.hub_model, settings.offline);
  try {
    return from_hub(to_hub_model(kDefaultModel), settings.offline);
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

}  // namespace reprise::cli
