// The text of a flag's value, read as its type. Each throws an Error that says what was expected.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sampling.h"
#include "chat/reasoning.h"
#include "engine/options.h"

namespace reprise::cli {

int to_int(std::string_view text, int least = std::numeric_limits<int>::min(),
           int most = std::numeric_limits<int>::max());
float to_float(std::string_view text);

// Empty for -1, which asks for a random seed.
std::optional<std::uint32_t> to_seed(std::string_view text);
// "15043+1.5" or "15043-inf".
LogitBias to_logit_bias(std::string_view text);
// "top-k;nucleus" as the names that a request uses: top_k, top_p.
std::vector<std::string> to_sampler_names(std::string_view text);

// Empty for auto.
std::optional<bool> to_switch(std::string_view text);
chat::ReasoningFormat to_reasoning_format(std::string_view text);

int to_gpu_layers(std::string_view text);
engine::FlashAttention to_flash_attention(std::string_view text);
std::string to_cache_type(std::string_view text);

// The text of the file at this path, without a byte-order mark. An empty file is refused.
std::string to_file_text(std::string_view path);

// A shell leaves `~/` as it is in quotes, in a variable and after `=`.
std::filesystem::path to_path(std::string_view text);
// An environment variable, trimmed, or empty.
std::string variable(const char* name);

std::string_view trimmed(std::string_view text);
// The trimmed parts that are not empty.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace reprise::cli
