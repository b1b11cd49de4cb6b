#include "cli/bench/bench_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cli/args/command_line.h"
#include "cli/args/presets.h"
#include "cli/launch/server_probe.h"
#include "cli/values.h"

namespace reprise::cli::bench {
namespace {

// Removes and returns the first word that looks like a server's URL: it has a colon, and is not a
// flag, a flag's value or a model's file.
std::optional<std::string> take_url(CommandWords& words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->starts_with('-') || is_model_file(*word) || word->find(':') == std::string::npos)
      continue;
    const auto before = word == words.begin() ? std::nullopt : find_flag(*std::prev(word));
    if (before && !before->flag->value.empty()) continue;
    std::string url = std::move(*word);
    words.erase(word);
    return url;
  }
  return std::nullopt;
}

// Throws if a typed flag would matter only to a server that the benchmark starts. On a running
// server it has no effect, and the user would believe that it had been measured.
void refuse_starting_flags(const CommandWords& flags, const std::string& address) {
  for (const GivenFlag& given : given_flags(flags)) {
    const bool is_typed = given.name.starts_with('-') || is_model_file(given.name);
    if (!is_typed ||
        given.flag->is_any_of({"-a", "--api-key", "--api-key-file", "--host", "--port"}))
      continue;
    throw Error::invalid(
        given.name,
        fmt::format("has no effect on the running server at {}. Name a model and no URL "
                    "to start a server; -a NAME chooses among a running one's models",
                    address));
  }
}

}  // namespace

BenchOptions parse_options(CommandWords words) {
  constexpr int kLongestRun = 24 * 3600;
  BenchOptions options{.as_json = take_switch(words, "--json")};
  if (const auto text = take_value(words, "--seconds"))
    options.seconds = blame_flag("--seconds", [&] { return to_seconds(*text, 1, kLongestRun); });
  const auto against = take_value(words, "--against");
  const auto model = take_value(words, "--against-model");
  const auto key = take_value(words, "--against-key");
  if (against) {
    options.against = blame_flag("--against", [&] {
      return ApiClient(*against, key.value_or(env_variable("REPRISE_AGAINST_KEY")));
    });
    options.against_model = model.value_or("");
  } else if (model || key) {
    throw Error::invalid(model ? "--against-model" : "--against-key", "needs --against URL");
  }

  const std::optional<std::string> url = take_url(words);
  options.flags = std::move(words);
  options.settings = parse_command_line(options.flags);
  const Settings& settings = options.settings;
  if (settings.command != Command::kServe)
    throw Error::invalid("bench", "see reprise bench --help");
  if (url || (!settings.names_model() && !settings.serves_several())) {
    const ServerAddress usual = address_in(settings);
    options.running =
        blame_flag("bench", [&] { return ApiClient(url.value_or(usual.url()), usual.key); });
    refuse_starting_flags(options.flags, options.running->address());
  }
  return options;
}

std::string shown_flags(const CommandWords& flags) {
  std::vector<std::string> warnings;
  std::vector<std::string> shown;
  for (GivenFlag given : given_flags(flags, configured_flags(warnings))) {
    if (given.flag->is_secret) given.value = "...";
    if (!given.flag->value.empty()) {
      shown.push_back(given.flag->spellings().front() + ' ' + given.value);
    } else if (const auto word = as_argument(given)) {
      shown.push_back(*word);
    }
  }
  return fmt::format("{}", fmt::join(shown, " "));
}

}  // namespace reprise::cli::bench
