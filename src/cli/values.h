// Parsers for the values of flags, and the small text helpers that they share with the rest of the
// command line. Each to_*() throws a kInvalid Error that says what was expected. The caller adds
// the flag's name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/sampling.h"
#include "chat/format/reply_format.h"
#include "engine/options.h"

namespace reprise::cli {

// Pass it as `least` for no lower bound.
inline constexpr int kAnyInt = std::numeric_limits<int>::min();

// Returns the Error "expected WHAT, not TEXT".
Error expected(std::string_view what, std::string_view text);

// Returns the result of `parse`. If that throws an Error, it is thrown again as kInvalid with
// `name`, which is a flag, a variable or a file, before its message.
template <typename Parse>
auto blame_flag(const std::string& name, Parse parse) try {
  return parse();
} catch (const Error& error) {
  throw Error::invalid(name, error.what());
}

// Returns the value whose name is `text`. The error lists all the names.
template <typename Value>
Value to_choice(std::string_view text,
                std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
    names.append(names.empty() ? "one of " : ", ").append(name);
  }
  throw expected(names, text);
}

int to_int(std::string_view text, int least = std::numeric_limits<int>::min(),
           int most = std::numeric_limits<int>::max());
// The next three accept a unit after the number, in upper or lower case. `least` and `most` apply
// to the converted value.
//
// Tokens take k or m, which are binary as llama.cpp's users mean them: 32k is 32,768.
int to_tokens(std::string_view text, int least = kAnyInt,
              int most = std::numeric_limits<int>::max());
// Seconds take s, m, min, h or d.
int to_seconds(std::string_view text, int least, int most = std::numeric_limits<int>::max());
// A size is never negative. A number without a unit counts in multiples of `unit` bytes. 16G, 16GB
// and 16GiB are all 16 times 2^30.
std::size_t to_bytes(std::string_view text, std::size_t unit);

float to_float(std::string_view text);

// Returns nothing for -1, which asks for a random seed.
std::optional<std::uint32_t> to_seed(std::string_view text);
// Parses a token's id and its bias, such as "15043+1.5" or "15043-inf".
LogitBias to_logit_bias(std::string_view text);
// Converts a list such as "top-k;nucleus" to the names that a request uses: top_k and top_p.
std::vector<std::string> to_sampler_names(std::string_view text);

// Accepts on, enabled, true and 1, and their opposites.
bool to_bool(std::string_view text);
// Like to_bool(), but returns nothing for "auto" or -1.
std::optional<bool> to_switch(std::string_view text);
chat::ReasoningFormat to_reasoning_format(std::string_view text);

// Returns a number of layers, or llama-server's codes: -1 for "auto" and -2 for "all".
int to_gpu_layers(std::string_view text);
engine::FlashAttention to_flash_attention(std::string_view text);
std::string to_cache_type(std::string_view text);

// Returns the file's text without its byte-order mark. Throws an Error if the file is unreadable,
// empty or binary.
std::string read_text_file(std::string_view path);

// Expands a leading `~/`. A shell does not do that inside quotes, in a variable or after `=`.
std::filesystem::path to_path(std::string_view text);
// Whether the path ends in .gguf, or names a regular file that starts with GGUF's magic bytes.
bool is_model_file(std::string_view text);
// The value of an environment variable without white space around it, or empty if it is unset.
std::string env_variable(const char* name);
// The value of the first of these variables that is not empty, or else empty.
std::string first_env_variable(std::initializer_list<const char*> names);

// Splits at commas. As in CSV, an item in double quotes may contain commas and doubled quotes.
std::vector<std::string> to_list(std::string_view text);
// Like to_list(), but "none" is the empty list.
std::vector<std::string> to_devices(std::string_view text);
// Returns the text before and after the separator at index `at`. If `at` is npos or 0, it throws an
// Error which says that `shape`, such as "FILE:SCALE", was expected.
std::pair<std::string_view, std::string_view> split_at(std::string_view text, std::size_t at,
                                                       std::string_view shape);
// Replaces \n, \r, \t, \', \" and \\ as C does. Any other backslash is kept.
std::string unescaped(std::string_view text);

std::string_view trimmed(std::string_view text);
// Splits at `separator`, trims each part, and drops the empty ones.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace reprise::cli
