// OpenAI's /v1/embeddings and llama-server's /embeddings.
#include "scheduler/embeddings.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <format>
#include <span>
#include <utility>
#include <vector>

#include "chat/prompt/prompt_builder.h"
#include "scheduler/engine_client.h"
#include "server/http/request_limits.h"
#include "server/fields/request_fields.h"
#include "server/fields/token_fields.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

constexpr std::size_t kMostInputs = 2048;  // as OpenAI's
constexpr std::size_t kMostNumbers = std::size_t{1} << 24U;

Tokens read_input(const Field& field, const engine::Vocabulary& vocabulary, Position longest) {
  if (field.json().is_string()) vocabulary.refuse_if_far_past(longest, field.text());
  Tokens tokens = read_tokens(field, vocabulary, {.add_special = true, .parse_special = true});
  if (tokens.empty()) field.refuse("is empty");
  if (length(tokens) <= longest) return tokens;
  throw Error({.tokens = length(tokens), .context = longest},
              std::format("This model's maximum context length is {} tokens. However, an input has "
                          "{} tokens.",
                          longest, tokens.size()));
}

// An array with a number in it is one input.
std::vector<Tokens> read_inputs(const Field& field, const engine::Vocabulary& vocabulary,
                                const engine::Embedder& embedder) {
  const Json& value = field.json();
  const bool is_list = value.is_array() && !value.empty() &&
                       std::ranges::none_of(value, [](const Json& v) { return v.is_number(); });
  if (is_list) limit(field, value.size(), kMostInputs, "inputs");
  std::vector<Tokens> inputs;
  std::size_t numbers = 0;
  for (std::size_t i = 0; i < (is_list ? value.size() : 1); ++i) {
    inputs.push_back(
        read_input(is_list ? field.items()[i] : field, vocabulary, embedder.longest_input()));
    numbers += embedder.width() * (embedder.pools() ? 1 : inputs.back().size());
    limit(field, numbers, kMostNumbers, "numbers in its embeddings");
  }
  return inputs;
}

bool read_base64(const Field& field) {
  const std::string format = field.text_or("float");
  if (format != "float" && format != "base64") field.refuse("must be float or base64");
  return format == "base64";
}

// llama-server's `embd_normalize`: -1 is none, 0 fits 16-bit integers, and p is the p-norm.
void normalise(std::vector<float>& numbers, int norm) {
  constexpr double kLargestInteger = 32760;
  double largest = 0;
  for (const double number : numbers) largest = std::max(largest, std::abs(number));
  if (norm < 0 || largest == 0) return;
  double sum = 0;
  for (const double number : numbers) sum += std::pow(std::abs(number) / largest, norm);
  const double divisor = largest * (norm == 0 ? 1 / kLargestInteger : std::pow(sum, 1.0 / norm));
  for (float& number : numbers) number = static_cast<float>(number / divisor);
}

std::string to_base64(ByteView bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < count; ++i) {
      group |= std::to_integer<std::uint32_t>(bytes[at + i]) << (16 - (8 * i));
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= count ? kDigits[(group >> (18 - (6 * i))) & 63U] : '=';
    }
  }
  return text;
}

Json openai_entry(std::size_t index, const std::vector<float>& numbers, bool is_base64) {
  Json entry{{"index", index}, {"object", "embedding"}};
  entry["embedding"] =
      is_base64 ? Json(to_base64(std::as_bytes(std::span(numbers)))) : Json(numbers);
  if (is_base64) entry["encoding_format"] = "base64";
  return entry;
}

Json llama_entry(std::size_t index, std::span<const float> numbers, std::size_t width) {
  Json rows = Json::array();
  for (; !numbers.empty(); numbers = numbers.subspan(width)) {
    rows.push_back(std::vector<float>(numbers.data(), numbers.data() + width));
  }
  return {{"index", index}, {"embedding", std::move(rows)}};
}

}  // namespace

Json embeddings(const RequestContext& call, const std::function<bool()>& hung_up) {
  scheduler::Embeddings* queue = call.service.scheduler().embeddings();
  if (queue == nullptr) throw Unsupported("embeddings need a server started with --embeddings");
  const engine::Embedder& embedder = queue->embedder();
  const Field body = call.body();
  const bool is_openai = call.path.starts_with("/v1/") && body["input"];
  if (is_openai && !embedder.pools()) {
    throw Error(Error::Kind::kInvalid,
                "this route needs a server started with --pooling mean, cls or last; /embeddings "
                "gives one for each token");
  }
  const bool is_base64 = read_base64(body["encoding_format"]);
  const int norm = body["embd_normalize"] ? body["embd_normalize"].integer(-1) : 2;
  const std::string model = body["model"].text_or(call.service.model.name);
  const scheduler::Scales scales = read_scales(call);

  static Quota quota(kMostOpenEmbeddings,
                     std::format("{} requests for embeddings", kMostOpenEmbeddings));
  const Quota::Share place(quota, call.key, 1);
  Json entries = Json::array();
  std::size_t tokens = 0;
  for (const Tokens& input : read_inputs(body.first_of({"input", "content"}),
                                         call.service.vocabulary, embedder)) {
    std::optional<std::vector<float>> numbers = queue->embed(input, scales, hung_up);
    if (!numbers) throw Error::failed("the client hung up");
    if (embedder.pools()) normalise(*numbers, norm);
    entries.push_back(is_openai ? openai_entry(entries.size(), *numbers, is_base64)
                                : llama_entry(entries.size(), *numbers, embedder.width()));
    tokens += input.size();
  }
  if (!is_openai) return entries;
  return {{"model", model},
          {"object", "list"},
          {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}},
          {"data", std::move(entries)}};
}

}  // namespace reprise::server
