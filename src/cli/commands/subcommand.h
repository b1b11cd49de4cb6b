// What the subcommands share.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

// The exit status of a subcommand that ran to its end and found something wrong.
inline constexpr int kExitFoundFault = 2;

using CommandWords = std::vector<std::string>;

// Both remove every use of the flag from `words`.
bool take_switch(CommandWords& words, std::string_view flag);
// The last value, given as `FLAG VALUE` or `FLAG=VALUE`. Throws an Error if a use has none.
std::optional<std::string> take_value(CommandWords& words, std::string_view flag);

// Such as "149.6 MiB".
std::string size_text(std::size_t bytes);
// Such as "4.2 s" or "9 min".
std::string duration_text(double seconds);
// Such as "12,560".
std::string in_thousands(double count);
// Such as "3:07" or "1:03:07".
std::string clock_text(double seconds);

}  // namespace reprise::cli
