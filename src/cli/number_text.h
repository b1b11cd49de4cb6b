// Formats sizes, times and counts for the terminal and the log.
#pragma once

#include <cstddef>
#include <string>

namespace reprise::cli {

// Such as "149.6 MiB".
std::string size_text(std::size_t bytes);
// Such as "4.2 s" or "9 min".
std::string duration_text(double seconds);
// Such as "12,560".
std::string in_thousands(double count);
// Such as "3:07" or "1:03:07".
std::string clock_text(double seconds);

}  // namespace reprise::cli
