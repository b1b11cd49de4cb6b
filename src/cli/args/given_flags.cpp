// The arguments are split here and not by a library, because llama-server has -t beside -tb and -n
// beside -np, which getopt and CLI11 cannot tell apart.
#include "cli/args/given_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

std::map<std::string, GivenFlag> index_spellings() {
  std::map<std::string, GivenFlag> index;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      for (const auto& name : flag.spellings()) index[name] = {&flag, group.support, name, "on"};
      for (const auto& name : flag.negations()) index[name] = {&flag, group.support, name, "off"};
    }
  }
  return index;
}

const std::map<std::string, GivenFlag>& flags_by_spelling() {
  static const std::map<std::string, GivenFlag> kIndex = index_spellings();
  return kIndex;
}

// The Levenshtein distance, computed one row of its table at a time.
std::size_t edit_distance(Text first, Text second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == second[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// Advice for an unknown word. It suggests the nearest flag if at most a quarter of the letters, and
// at most three, differ.
std::string hint_for(const std::string& word) {
  if (!word.starts_with('-')) return "name a model with -m FILE or -hf OWNER/REPO, or see --help";
  const auto distance = [&](const auto& entry) { return edit_distance(word, entry.first); };
  const auto nearest = std::ranges::min_element(flags_by_spelling(), {}, distance);
  const bool is_near = distance(*nearest) <= std::min<std::size_t>(word.size() / 4, 3);
  return is_near ? "did you mean " + nearest->first + "?" : "see --help-all";
}

std::string before_equals(const std::string& word) {
  return word.substr(0, word.find('='));
}

// Whether the word is a model's file that is given without -m.
bool is_bare_model(const std::string& word) {
  return !word.starts_with('-') && is_model_file(word);
}

// Removes the first flag and its value from `rest`, and returns them. A model's file by itself is
// taken as `-m FILE`.
GivenFlag take_next_flag(Arguments& rest) {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  if (is_bare_model(word)) return {find_flag("-m")->flag, Support::kWorks, word, word};
  std::optional<GivenFlag> given = find_flag(before_equals(word));
  if (!given) {
    const std::string hint = hint_for(before_equals(word));
    throw Error(Error::Kind::kInvalid, fmt::format("unknown flag {:?}; {}", word, hint));
  }

  const Text wanted = given->flag->value;
  std::string value;
  if (const std::size_t equals = word.find('='); equals != std::string::npos) {
    if (wanted.empty()) throw Error::invalid(given->name, "takes no value");
    value = word.substr(equals + 1);
  } else {
    // A value has as many words as its name in the help, such as "START END". Only refused flags
    // have more than one, so keeping the last is enough. A flag is never taken as a value, and a
    // model's file is never taken as an optional value.
    for (std::size_t words = split(wanted, ' ').size(); words > 0; --words) {
      if (rest.empty() || find_flag(before_equals(rest.front()))) break;
      if (wanted.starts_with('[') && is_bare_model(rest.front())) break;
      value = rest.front();
      rest = rest.subspan(1);
    }
  }
  if (!value.empty()) {
    given->value = value;
  } else if (!wanted.empty() && !wanted.starts_with('[')) {
    throw Error::invalid(given->name, fmt::format("needs a value: {} {}", given->name, wanted));
  }
  return *given;
}

// Throws if two models are named and one of them is a bare file. That is more likely a forgotten
// flag, such as --mmproj, than a wish to override the other model.
void refuse_second_model(const std::vector<GivenFlag>& typed) {
  const GivenFlag* first = nullptr;
  for (const GivenFlag& given : typed) {
    if (!is_model_flag(*given.flag)) continue;
    if (first != nullptr && (!given.name.starts_with('-') || !first->name.starts_with('-'))) {
      throw Error(Error::Kind::kInvalid,
                  fmt::format("{} and {} both name a model; give one, or --models-dir for several",
                              first->name, given.name));
    }
    first = &given;
  }
}

// Returns the flag if one of its variables sets it. An empty variable counts as unset, because
// Docker Compose passes on variables that have no value.
std::optional<GivenFlag> from_environment(const Flag& flag, Support support) {
  constexpr Text kPrefix = "LLAMA_ARG_";
  const bool has_negation = !flag.negations().empty();
  for (const std::string& name : flag.variable_names()) {
    if (has_negation) {
      const std::string negated = std::string(name).insert(kPrefix.size(), "NO_");
      // As in llama-server, LLAMA_ARG_NO_X turns the switch off whatever its value is.
      if (!env_variable(negated.c_str()).empty()) return GivenFlag{&flag, support, negated, "off"};
    }
    const std::string value = env_variable(name.c_str());
    if (value.empty()) continue;
    if (!flag.value.empty()) return GivenFlag{&flag, support, name, value};
    if (blame_flag(name, [&] { return to_bool(value); }))
      return GivenFlag{&flag, support, name, "on"};
    if (has_negation) return GivenFlag{&flag, support, name, "off"};
  }
  return std::nullopt;
}

}  // namespace

std::optional<GivenFlag> find_flag(const std::string& name) {
  std::string spelling = name;
  std::ranges::replace(spelling, '_', '-');
  const auto found = flags_by_spelling().find(spelling);
  return found == flags_by_spelling().end() ? std::nullopt : std::optional(found->second);
}

bool is_model_flag(const Flag& flag) {
  return flag.is_any_of({"-m", "-hf"}) || flag.names.starts_with("--fim-");
}

std::vector<GivenFlag> given_flags(Arguments arguments, std::vector<GivenFlag> configured) {
  std::vector<GivenFlag> typed;
  while (!arguments.empty()) typed.push_back(take_next_flag(arguments));
  refuse_second_model(typed);

  std::vector<GivenFlag> all;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (std::ranges::count(typed, &flag, &GivenFlag::flag) > 0) continue;
      if (const auto given = from_environment(flag, group.support)) all.push_back(*given);
    }
  }
  all.insert(all.end(), typed.begin(), typed.end());
  // If the user has chosen models, config.ini's model must not be used, and neither must its
  // projector, draft, adapters or alias.
  const bool chooses_models = std::ranges::any_of(all, [](const GivenFlag& one) {
    return is_model_flag(*one.flag) || one.flag->is_any_of({"--models-dir", "--models-preset"});
  });
  std::erase_if(configured, [&](const GivenFlag& one) {
    const bool belongs_to_one_model = one.flag->is_any_of(
        {"-m", "-hf", "--hf-file", "--mmproj", "-md", "-hfd", "--lora", "--alias"});
    return (chooses_models && belongs_to_one_model) ||
           std::ranges::count(all, one.flag, &GivenFlag::flag) > 0;
  });
  all.insert(all.begin(), configured.begin(), configured.end());
  return all;
}

}  // namespace reprise::cli
