#include "cli/commands/subcommand.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace reprise::cli {

bool take_switch(CommandWords& words, std::string_view flag) {
  return std::erase(words, flag) > 0;
}

bool take_help_switch(CommandWords& words) {
  return take_switch(words, "--help") || take_switch(words, "-h");
}

std::optional<std::string> take_value(CommandWords& words, std::string_view flag) {
  std::optional<std::string> value;
  CommandWords rest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    std::string name = words[i].substr(0, equals);
    std::ranges::replace(name, '_', '-');  // as the server's flags allow
    if (name != flag) {
      rest.push_back(words[i]);
      continue;
    }
    if (equals != std::string::npos) {
      value = words[i].substr(equals + 1);
    } else {
      ++i;
      value = i < words.size() && !words[i].starts_with("--") ? words[i] : "";
    }
    if (value->empty()) throw Error::invalid(name, "needs a value");
  }
  words = std::move(rest);
  return value;
}

}  // namespace reprise::cli
