// llama-server has -t beside -tb and -n beside -np, which getopt and CLI11 cannot tell apart.
#include "cli/command_line.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cli/flags.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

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

const Flag* find_flag(std::string name) {
  std::ranges::replace(name, '_', '-');
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (std::ranges::count(split(flag.names, ','), name) > 0) return &flag;
    }
  }
  return nullptr;
}

// Applies the flag at the front of `rest`, and returns what follows it and its value.
Arguments apply_next(Arguments rest, Settings& settings) {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  const std::size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const Flag* flag = find_flag(name);
  if (flag == nullptr) {
    const char* hint = word.starts_with('-') ? "see --help" : "name a model with -m FILE";
    throw Error(Error::Kind::kInvalid, fmt::format("unknown flag {:?}; {}", word, hint));
  }

  std::string value;
  if (equals != std::string::npos) {
    if (flag->value.empty()) throw Error::invalid(name, "takes no value");
    value = word.substr(equals + 1);
  } else if (!flag->value.empty() && !rest.empty() &&
             find_flag(rest.front().substr(0, rest.front().find('='))) == nullptr) {
    value = rest.front();
    rest = rest.subspan(1);
  }
  if (value.empty() && !flag->value.empty() && !flag->value.starts_with('[')) {
    throw Error::invalid(name, fmt::format("needs a value: {} {}", name, flag->value));
  }

  try {
    flag->apply(settings, value);
  } catch (const Error& error) {
    throw Error::invalid(name, error.what());
  }
  return rest;
}

}  // namespace

Settings parse_command_line(Arguments arguments, Settings settings) {
  while (!arguments.empty()) arguments = apply_next(arguments, settings);
  if (settings.hub_model && !settings.model.path.empty()) {
    throw Error::invalid("-hf", "-m names a model too; give one of them");
  }
  return settings;
}

Settings recommended_settings(const Metadata& metadata) {
  Settings settings;
  for (const auto& [suffix, flag] : kRecommendations) {
    const std::string key = std::string("general.sampling.") + suffix;
    const std::optional<std::string> value = metadata(key);
    if (!value || value->empty()) continue;
    try {
      find_flag(flag)->apply(settings, *value);
    } catch (const Error& error) {
      spdlog::warn("ignoring the model's {}: {}", key, error.what());
    }
  }
  return settings;
}

std::string usage() {
  std::string text =
      "Usage: reprise [-m FILE | -hf OWNER/REPO[:QUANT]] [FLAG ...]\n"
      "An LLM server that does not read the same prompt twice. Defaults are in parentheses.\n";
  for (const FlagGroup& group : flag_groups()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      text += fmt::format("  {:<40} {}\n", fmt::format("{} {}", flag.names, flag.value), flag.help);
    }
  }
  return text;
}

}  // namespace reprise::cli
