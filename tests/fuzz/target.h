// What libFuzzer and replay.cpp both call. Each *_fuzz.cpp is one target.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace reprise::fuzz {

// Returns whether the parser took the input, as it must take every seed. A refusal with the right
// kind of Error is no finding. Any exception that leaves this function is one.
bool run(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

// The line that says how to read a text input, and the rest.
inline std::pair<std::string_view, std::string_view> split_line(std::string_view input) {
  const std::size_t end = input.find('\n');
  if (end == std::string_view::npos) return {};
  return {input.substr(0, end), input.substr(end + 1)};
}

}  // namespace reprise::fuzz
