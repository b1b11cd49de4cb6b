// What the subcommands, such as `reprise cache` and `reprise bench`, share: taking their own flags
// out of the arguments before the server's parser sees the rest, and their exit status.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace reprise::cli {

// The exit status of a subcommand that ran to its end and found something wrong.
inline constexpr int kExitFoundFault = 2;

// The arguments after a subcommand's name.
using CommandWords = std::vector<std::string>;

// Removes every use of `flag` from `words`, and returns whether there was one.
bool take_switch(CommandWords& words, std::string_view flag);
// The same for --help and -h.
bool take_help_switch(CommandWords& words);
// Removes every `FLAG VALUE` and `FLAG=VALUE` from `words`, and returns the last value. Throws an
// Error if a use has no value.
std::optional<std::string> take_value(CommandWords& words, std::string_view flag);

// Returns the result of `work`, and calls `clean_up` after it, also if `work` throws. It is for
// cleaning up that blocks or prints, and so does not belong in a destructor.
template <typename Work, typename CleanUp>
auto run_then_clean_up(Work work, CleanUp clean_up) {
  std::optional<decltype(work())> result;
  try {
    result.emplace(work());
  } catch (...) {
    clean_up();
    throw;
  }
  clean_up();
  return std::move(*result);
}

}  // namespace reprise::cli
