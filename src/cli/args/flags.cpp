#include "cli/args/flags.h"

#include <algorithm>

#include "cli/values.h"

namespace reprise::cli {

bool Flag::is(Text spelling) const {
  return std::ranges::count(spellings(), spelling) > 0;
}

bool Flag::is_any_of(std::initializer_list<Text> candidates) const {
  return std::ranges::any_of(candidates, [this](Text spelling) { return is(spelling); });
}

std::vector<std::string> Flag::spellings() const {
  return split(names.substr(0, names.find('|')), ',');
}

std::vector<std::string> Flag::negations() const {
  const std::size_t bar = names.find('|');
  return split(bar == Text::npos ? "" : names.substr(bar + 1), ',');
}

std::vector<std::string> Flag::variable_names() const {
  std::vector<std::string> all = split(variables, ',');
  for (std::string& name : all) {
    if (!name.starts_with("LLAMA_") && !name.starts_with("HF_") &&
        !name.starts_with("MTMD_BACKEND"))
      name.insert(0, "LLAMA_ARG_");
  }
  return all;
}

std::vector<FlagGroup> flag_groups() {
  std::vector<FlagGroup> all;
  for (const auto& part : {server_flags(), model_flags(), engine_flags(), reply_flags(),
                           unneeded_flags(), refused_flags()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace reprise::cli
