// The text of a flag's value, read as its type. Each throws an Error that says what was expected.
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

inline constexpr int kAnyInt = std::numeric_limits<int>::min();  // as the least that to_int takes

Error expected(std::string_view what, std::string_view text);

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
// These three also take a number with a unit, in either case. The bounds are in the plain unit.
// As llama.cpp's users mean them, 32k is 32,768 tokens and 1m is 1,048,576.
int to_tokens(std::string_view text, int least = kAnyInt,
              int most = std::numeric_limits<int>::max());
// With s, m, h or d.
int to_seconds(std::string_view text, int least, int most = std::numeric_limits<int>::max());
// From 0 up. A plain number counts `unit` bytes. 16G, 16GB and 16GiB are all 16 times 2^30.
std::size_t to_bytes(std::string_view text, std::size_t unit);

float to_float(std::string_view text);

// Empty for -1, which asks for a random seed.
std::optional<std::uint32_t> to_seed(std::string_view text);
// "15043+1.5" or "15043-inf".
LogitBias to_logit_bias(std::string_view text);
// "top-k;nucleus" as the names that a request uses: top_k, top_p.
std::vector<std::string> to_sampler_names(std::string_view text);

bool to_bool(std::string_view text);
// Empty for auto.
std::optional<bool> to_switch(std::string_view text);
chat::ReasoningFormat to_reasoning_format(std::string_view text);

// As llama-server counts: auto is -1, and all is -2.
int to_gpu_layers(std::string_view text);
engine::FlashAttention to_flash_attention(std::string_view text);
std::string to_cache_type(std::string_view text);

// The text of the file at this path, without a byte-order mark. An empty file is refused.
std::string read_text_file(std::string_view path);

// A shell leaves `~/` as it is in quotes, in a variable and after `=`.
std::filesystem::path to_path(std::string_view text);
// Whether it ends in .gguf, or is a file that opens as a GGUF does.
bool is_model_file(std::string_view text);
// An environment variable, trimmed, or empty.
std::string env_variable(const char* name);

// The items between commas. One in double quotes may hold commas, and quotes that are doubled.
std::vector<std::string> to_list(std::string_view text);
// The same, or "none".
std::vector<std::string> to_devices(std::string_view text);
// What lies before and after the separator at `at`. `shape` is what was expected if there is none.
std::pair<std::string_view, std::string_view> split_at(std::string_view text, std::size_t at,
                                                       std::string_view shape);
// With \n, \r, \t, \', \" and \\ read as in C. Any other backslash stays.
std::string unescaped(std::string_view text);

// An INI file's line up to its comment: a ; or # that opens the line or follows white space,
// outside double quotes.
std::string_view without_comment(std::string_view line);

std::string_view trimmed(std::string_view text);
// The trimmed parts that are not empty.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace reprise::cli
