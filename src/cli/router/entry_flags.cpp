#include "cli/router/entry_flags.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "cli/args/command_line.h"
#include "cli/args/presets.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

// The flags that /v1/models shows to every caller. Only these are shown, because another flag may
// hold a key or a private value. Clients look for exactly these spellings.
constexpr std::array kShownFlags{"--model",     "--hf-repo",    "--mmproj",   "--alias",
                                 "--n-predict", "--embeddings", "--reranking"};

// Formats the shown flags as llama-server does: the program's name, and then each flag and its
// value as separate words.
std::vector<std::string> shown_arguments(Arguments arguments, const Settings& settings) {
  std::vector<std::string> warnings;
  const std::vector<GivenFlag> flags = given_flags(arguments, configured_flags(warnings));
  std::vector<std::string> shown{"reprise"};
  for (const char* name : kShownFlags) {
    const auto last = std::find_if(flags.rbegin(), flags.rend(),
                                   [&](const GivenFlag& given) { return given.flag->is(name); });
    if (last == flags.rend()) continue;
    const bool is_switch = last->flag->value.empty();
    if (!is_switch || last->value == "on") shown.emplace_back(name);
    if (is_switch) continue;
    // Clients cannot parse units such as 32k.
    const bool is_count = last->flag->value == "N";
    shown.push_back(is_count ? std::to_string(to_tokens(last->value)) : last->value);
  }
  if (const int context = settings.context.value_or(0); context > 0)
    shown.insert(shown.end(), {"--ctx-size", std::to_string(context)});
  return shown;
}

}  // namespace

void fill_in_from_flags(server::ModelEntry& entry) {
  const Settings settings = parse_command_line(entry.arguments, /*is_behind_router=*/true);
  entry.shown_arguments = shown_arguments(entry.arguments, settings);
  entry.context = settings.context.value_or(0);
  if (settings.disk.bytes != 0U) entry.cache_folder = cache_folder(settings);
}

}  // namespace reprise::cli
