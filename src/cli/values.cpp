#include "cli/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/ascii.h"
#include "base/error.h"
#include "base/os/system.h"

namespace reprise::cli {
namespace {

// Returns nothing unless all of `text` is one number.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

// Each pair is a unit's spellings, with spaces between them, and the factor that it stands for.
using Units = std::initializer_list<std::pair<std::string_view, double>>;

// Returns the number times its unit's factor, or nothing unless `text` is a number followed by one
// of `units`.
std::optional<double> parse_with_unit(std::string_view text, Units units) {
  const std::size_t end = text.find_last_of("0123456789") + 1;
  const std::string unit = to_lower(trimmed(text.substr(end)));
  const auto number = to_number<double>(text.substr(0, end));
  for (const auto& [spellings, factor] : units) {
    if (number && std::ranges::count(split(spellings, ' '), unit) > 0) return *number * factor;
  }
  return std::nullopt;
}

// Checks that `number`, which was parsed from `text`, is whole and within the bounds. `what`
// describes the expected form for the error.
int to_int_within(std::optional<double> number, int least, int most, std::string_view what,
                  std::string_view text) {
  if (!number || *number != std::floor(*number)) throw expected(what, text);
  if (*number < least) throw expected(fmt::format("at least {}", least), text);
  if (*number > most) throw expected(fmt::format("at most {}", most), text);
  return static_cast<int>(*number);
}

// Parses a number with or without a unit. With a unit, the result is rounded away from zero, so
// that a small amount such as 0.5s does not become 0, which often means "off".
std::optional<double> parse_rounded_count(std::string_view text, Units units) {
  const std::optional<double> number = parse_with_unit(text, units);
  if (!number) return to_number<double>(text);
  return *number < 0 ? std::floor(*number) : std::ceil(*number);
}

std::optional<bool> parse_bool(std::string_view text) {
  const std::string word = to_lower(text);
  if (is_one_of(word, {"on", "enabled", "true", "1"})) return true;
  if (is_one_of(word, {"off", "disabled", "false", "0"})) return false;
  return std::nullopt;
}

}  // namespace

Error expected(std::string_view what, std::string_view text) {
  return {Error::Kind::kInvalid, fmt::format("expected {}, not {:?}", what, text)};
}

int to_int(std::string_view text, int least, int most) {
  // A configuration file may write 20 as 20.0.
  return to_int_within(to_number<double>(text), least, most, "a whole number", text);
}

int to_tokens(std::string_view text, int least, int most) {
  const auto number = parse_rounded_count(text, {{"k", 0x1p10}, {"m", 0x1p20}});
  return to_int_within(number, least, most, "a whole number, such as 32768 or 32k", text);
}

int to_seconds(std::string_view text, int least, int most) {
  const auto number =
      parse_rounded_count(text, {{"s", 1}, {"m min", 60}, {"h", 3600}, {"d", 86400}});
  return to_int_within(number, least, most, "a whole number of seconds, or a time such as 10m",
                       text);
}

std::size_t to_bytes(std::string_view text, std::size_t unit) {
  constexpr double kMostBytes = 0x1p60;  // sums of budgets must not overflow
  std::optional<double> bytes = parse_with_unit(text, {{"k ki kb kib", 0x1p10},
                                                       {"m mi mb mib", 0x1p20},
                                                       {"g gi gb gib", 0x1p30},
                                                       {"t ti tb tib", 0x1p40}});
  if (const auto plain = to_number<double>(text)) bytes = *plain * static_cast<double>(unit);
  if (!bytes || !std::isfinite(*bytes)) throw expected("a size such as 512M or 16G", text);
  if (*bytes < 0) throw expected("at least 0", text);
  return static_cast<std::size_t>(std::ceil(std::min(*bytes, kMostBytes)));
}

std::vector<std::string> to_devices(std::string_view text) {
  return text == "none" ? std::vector<std::string>{} : to_list(text);
}

float to_float(std::string_view text) {
  const auto number = to_number<float>(text);
  if (!number || !std::isfinite(*number)) throw expected("a number such as 0.5", text);
  return *number;
}

std::optional<std::uint32_t> to_seed(std::string_view text) {
  constexpr std::int64_t kRandom = std::numeric_limits<std::uint32_t>::max();  // -1, unsigned
  const auto number = to_number<std::int64_t>(text);
  if (!number || *number < -1 || *number > kRandom) {
    throw expected(fmt::format("a whole number from -1 to {}", kRandom), text);
  }
  if (*number == -1 || *number == kRandom) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

LogitBias to_logit_bias(std::string_view text) {
  const std::size_t sign = std::min(text.find_first_of("+-"), text.size());
  const auto token = to_number<Token>(text.substr(0, sign));
  const auto bias = to_number<float>(text.substr(sign));
  if (!token || !bias || std::isnan(*bias)) throw expected("TOKEN+BIAS or TOKEN-BIAS", text);
  return {.token = *token, .bias = *bias};
}

std::vector<std::string> to_sampler_names(std::string_view text) {
  std::vector<std::string> names = split(text, ';');
  for (std::string& name : names) name = sampler_name(name);
  return names;
}

int to_gpu_layers(std::string_view text) {
  if (text == "auto") return -1;
  if (text == "all") return -2;
  const auto layers = to_number<int>(text);
  if (!layers) throw expected("a whole number, all or auto", text);
  return *layers;
}

bool to_bool(std::string_view text) {
  const std::optional<bool> on = parse_bool(text);
  if (!on) throw expected("on or off", text);
  return *on;
}

std::optional<bool> to_switch(std::string_view text) {
  const std::optional<bool> on = parse_bool(text);
  if (!on && !is_one_of(text, {"auto", "-1"})) throw expected("on, off or auto", text);
  return on;
}

chat::ReasoningFormat to_reasoning_format(std::string_view text) {
  if (const auto format = chat::reasoning_format_named(text)) return *format;
  throw expected("auto, deepseek, deepseek-legacy or none", text);
}

engine::FlashAttention to_flash_attention(std::string_view text) {
  const std::optional<bool> on = to_switch(text);
  if (!on) return engine::FlashAttention::kAuto;
  return *on ? engine::FlashAttention::kOn : engine::FlashAttention::kOff;
}

std::string to_cache_type(std::string_view text) {
  const std::initializer_list<std::string_view> types = {"f32",  "f16",  "bf16", "q8_0",  "q5_1",
                                                         "q5_0", "q4_1", "q4_0", "iq4_nl"};
  if (!is_one_of(text, types))
    throw expected(fmt::format("one of {}", fmt::join(types, ", ")), text);
  return std::string(text);
}

std::string read_text_file(std::string_view path) {
  std::ostringstream content;
  content << std::ifstream(to_path(path), std::ios::binary).rdbuf();
  std::string text = std::move(content).str();
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
      text.starts_with(kByteOrderMark)) {
    text.erase(0, kByteOrderMark.size());
  }
  if (text.empty()) throw expected("a readable file that is not empty", path);
  if (text.find('\0') != std::string::npos) throw expected("a file of UTF-8 text", path);
  return text;
}

std::filesystem::path to_path(std::string_view text) {
  if (text.starts_with("~/") || (kIsWindows && text.starts_with("~\\"))) {
    return env_variable(kHomeVariable).append(text.substr(1));
  }
  return text;
}

bool is_model_file(std::string_view text) {
  if (to_lower(text).ends_with(".gguf")) return true;
  std::error_code absent;
  // Reading a pipe would drain it.
  if (!is_regular_file(to_path(text), absent)) return false;
  std::string magic(4, '\0');
  std::ifstream(to_path(text), std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == "GGUF";
}

std::string env_variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(trimmed(value != nullptr ? value : ""));
}

std::string first_env_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = env_variable(name); !value.empty()) return value;
  }
  return "";
}

std::vector<std::string> to_list(std::string_view text) {
  std::string lines;  // the items, with a newline after each but the last
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quoted && text.substr(i, 2) == R"("")") {
      lines += text[++i];
    } else if (text[i] == '"' && (quoted || i == 0 || text[i - 1] == ',')) {
      quoted = !quoted;
    } else {
      lines += text[i] == ',' && !quoted ? '\n' : text[i];
    }
  }
  return split(lines, '\n');
}

std::pair<std::string_view, std::string_view> split_at(std::string_view text, std::size_t at,
                                                       std::string_view shape) {
  if (at == 0 || at == std::string_view::npos) throw expected(shape, text);
  return {text.substr(0, at), text.substr(at + 1)};
}

std::string unescaped(std::string_view text) {
  constexpr std::string_view kLetters = "nrt'\"\\";
  constexpr std::string_view kMeanings = "\n\r\t'\"\\";
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escapes = text[i] == '\\' && i + 1 < text.size() &&
                         kLetters.find(text[i + 1]) != std::string_view::npos;
    result += escapes ? kMeanings[kLetters.find(text[++i])] : text[i];
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) {
    if (!trimmed(part).empty()) parts.emplace_back(trimmed(part));
  }
  return parts;
}

}  // namespace reprise::cli
