#include "cli/args/command_line.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cli/args/flags.h"
#include "cli/args/presets.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

// The suffix of each general.sampling.* key of a GGUF, and the flag that sets the same value.
constexpr std::pair<const char*, const char*> kRecommendations[] = {
    {"sequence", "--samplers"},
    {"top_k", "--top-k"},
    {"top_p", "--top-p"},
    {"min_p", "--min-p"},
    {"xtc_probability", "--xtc-probability"},
    {"xtc_threshold", "--xtc-threshold"},
    {"temp", "--temp"},
    {"penalty_last_n", "--repeat-last-n"},
    {"penalty_repeat", "--repeat-penalty"},
    {"mirostat", "--mirostat"},
    {"mirostat_tau", "--mirostat-ent"},
    {"mirostat_eta", "--mirostat-lr"},
};

void apply_flag(const GivenFlag& given, Settings& settings) {
  const Flag& flag = *given.flag;
  if (given.support == Support::kWorks) {
    blame_flag(given.name, [&] { flag.apply(settings, given.value); });
  } else {
    settings.notes.push_back(fmt::format("{} is not needed: {}", given.name, flag.help));
  }
}

// Throws one Error that lists every refused flag, so that the user can fix them all at once.
void refuse_unsupported(const std::vector<GivenFlag>& flags) {
  std::vector<std::string> refusals;
  for (const GivenFlag& given : flags) {
    if (given.support != Support::kRefused || given.value == given.flag->harmless) continue;
    refusals.push_back(fmt::format("{}: not supported; {}", given.name, given.flag->help));
  }
  if (refusals.empty()) return;
  throw Error(Error::Kind::kInvalid, fmt::format("{}", fmt::join(refusals, ". ")));
}

// Applies the model flags whose effect depends on other flags, and so must wait until all are
// known.
void resolve_model_flags(Settings& settings) {
  if (settings.hub_model && !settings.model.path.empty()) {
    throw Error::invalid("-hf", "-m names a model too; give one of them");
  }
  if (!settings.hub_file.empty()) {
    if (!settings.hub_model) throw Error::invalid("--hf-file", "needs -hf OWNER/REPO");
    settings.hub_model->quant = settings.hub_file;
  }
  if (!settings.uses_projector) settings.model.projector.path.clear();
  for (engine::AdapterFile& adapter : settings.model.adapters) {
    if (!settings.applies_adapters) adapter.scale = 0;
  }
}

// Turns the disk cache off if no folder can be found for it. A system service has no HOME, and must
// start all the same. If a flag has asked for the disk, the missing folder is reported later as an
// error.
void turn_disk_off_without_folder(Settings& settings) try {
  if (!settings.disk.bytes && settings.bucket_url.empty()) cache_folder(settings);
} catch (const Error& error) {
  settings.disk.bytes = 0;
  settings.notes.push_back(fmt::format("nothing is kept on the disk: {}", error.what()));
}

// Reduces --spec-type and the draft model's flags to one kind of draft. Every kind includes n-gram
// lookup, and at most one model drafts, so DFlash outranks MTP, which outranks a plain draft model.
void resolve_draft_flags(Settings& settings) {
  using enum engine::DraftKind;
  engine::DraftOptions& draft = settings.scheduler.engine.draft;
  auto& kinds = settings.draft_kinds;
  if (!settings.unsupported_draft_kind.empty()) {
    settings.warnings.push_back(
        fmt::format("--spec-type: Reprise has no {}; lookup drafts in its place",
                    settings.unsupported_draft_kind));
    if (!kinds.contains(kModel) && !kinds.contains(kMtp) && !kinds.contains(kDflash)) {
      kinds.insert(kNgram);
      draft.model.clear();
      settings.hub_draft.reset();
    }
  }
  const bool has_model = settings.hub_draft || !draft.model.empty();
  if (kinds.contains(kDflash) && !has_model && !settings.hub_model) {
    throw Error::invalid("--spec-type", "draft-dflash needs a DFlash model: -md FILE");
  }
  if (kinds.contains(kModel) && !has_model) {
    throw Error::invalid("--spec-type", "draft-simple needs a draft model: -md FILE");
  }
  if (kinds.contains(kNgram)) draft.kind = kNgram;
  if (has_model) draft.kind = kModel;
  if (kinds.contains(kMtp)) draft.kind = kMtp;
  if (kinds.contains(kDflash)) draft.kind = kDflash;
  settings.may_use_mtp &= !has_model && draft.most_tokens != 0;
  settings.model.loads_mtp = draft.kind == kMtp && !has_model;
}

}  // namespace

Settings parse_command_line(Arguments arguments, bool is_behind_router) {
  Settings settings;
  const std::vector<GivenFlag> flags = given_flags(arguments, configured_flags(settings.warnings));
  refuse_unsupported(flags);
  for (const GivenFlag& given : flags) {
    // A flag from a configuration file is named "KEY in FILE". Such files are easy to forget, so
    // the log lists them.
    if (given.name.ends_with(".ini")) settings.notes.push_back("taking " + given.name);
    if (!is_behind_router || !given.flag->is("--api-key-file")) apply_flag(given, settings);
  }
  if (!is_behind_router && settings.router.is_asked_for && settings.names_model()) {
    settings.warnings.emplace_back("the --models flags have no effect, as one model is named");
  }
  resolve_model_flags(settings);
  turn_disk_off_without_folder(settings);
  resolve_draft_flags(settings);
  for (std::string& breaker : settings.sampling.dry_sequence_breakers) {
    if (settings.parses_escapes) breaker = unescaped(breaker);
  }
  return settings;
}

// The arguments are only split into flags here, and not applied again, because a file that one of
// them names may be a pipe that can be read only once.
Sampling recommended_sampling(Settings settings, Arguments arguments,
                              const MetadataLookup& metadata) {
  std::vector<std::string> unknown;
  const std::vector<GivenFlag> given = given_flags(arguments, configured_flags(unknown));
  const auto is_given = [&](const char* name) {
    return std::ranges::count(given, find_flag(name)->flag, &GivenFlag::flag) > 0;
  };
  for (const auto& [suffix, name] : kRecommendations) {
    const std::string key = std::string("general.sampling.") + suffix;
    const std::optional<std::string> value = metadata(key);
    if (!value || value->empty() || is_given(name)) continue;
    if (name == Text("--samplers") && is_given("--sampler-seq")) continue;
    try {
      find_flag(name)->flag->apply(settings, *value);
    } catch (const Error& error) {
      spdlog::warn("ignoring the model's {}: {}", key, error.what());
    }
  }
  return settings.sampling;
}

}  // namespace reprise::cli
