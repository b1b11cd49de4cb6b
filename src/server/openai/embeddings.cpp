// OpenAI's /v1/embeddings and llama-server's /embeddings.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/base64.h"
#include "server/fields/token_fields.h"
#include "server/http/request_limits.h"
#include "server/protocol/embedding_session.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

// The most floats in one response, which is built in memory.
constexpr std::size_t kMostNumbers = std::size_t{1} << 24U;

std::string text_of_parts(const Field& parts) {
  if (parts.json().is_string()) return parts.text();
  std::string text;
  for (const Field& part : parts.items()) text += part["text"].text();
  return text;
}

// Tokenises and checks all inputs, so that a bad one is refused before any is embedded.
std::vector<Tokens> parse_inputs(const Field& field, const engine::Vocabulary& vocabulary,
                                 const EmbeddingSession& session) {
  require_at_most(field, count_prompts(field), EmbeddingSession::kMostInputs, "inputs");
  std::vector<Tokens> inputs;
  std::size_t numbers = 0;
  for (std::size_t i = 0, count = count_prompts(field); i < count; ++i) {
    const Field item = item_at(field, i);
    const Json joined =
        item.json().contains("content") ? Json(text_of_parts(item["content"])) : Json();
    const Field input = joined.is_null() ? prompt_at(field, i) : Field(joined);
    if (input.json().is_string()) session.refuse_if_far_too_long(input.text());
    inputs.push_back(parse_tokens(input, vocabulary, {.add_special = true, .parse_special = true}));
    session.check(item, inputs.back());
    numbers += session.embedder().width() * (session.embedder().pools() ? 1 : inputs.back().size());
    require_at_most(field, numbers, kMostNumbers, "numbers in its embeddings");
  }
  return inputs;
}

bool parse_is_base64(const Field& field) {
  const std::string format = field.text_or("float");
  if (format != "float" && format != "base64") field.refuse("must be float or base64");
  return format == "base64";
}

// Normalises as llama-server's `embd_normalize` does. A `norm` of -1 changes nothing, 0 scales to
// the range of 16-bit integers, and any other p divides by the p-norm.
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
  const EmbeddingSession session(call, hung_up);
  const engine::Embedder& embedder = session.embedder();
  if (embedder.ranks()) throw Unsupported("this model ranks; send it to /v1/rerank");
  const Field body = call.body();
  const bool is_openai = call.path.starts_with("/v1/") && body["input"];
  if (is_openai && !embedder.pools()) {
    throw Error(Error::Kind::kInvalid,
                "this route needs a server started with --pooling mean, cls or last; /embeddings "
                "gives one for each token");
  }
  const bool is_base64 = parse_is_base64(body["encoding_format"]);
  const int norm = body["embd_normalize"] ? body["embd_normalize"].integer(-1) : 2;
  const auto width = static_cast<int>(embedder.width());
  const int dimensions =
      is_openai && body["dimensions"] ? body["dimensions"].integer(1, width) : width;
  const std::string model = body["model"].text_or(call.service.model.name);

  Json entries = Json::array();
  std::size_t tokens = 0;
  for (const Tokens& input :
       parse_inputs(body.first_of({"input", "content"}), call.service.vocabulary, session)) {
    std::vector<float> numbers = session.embed({input});
    if (embedder.pools()) {
      numbers.resize(dimensions);
      normalise(numbers, norm);
    }
    entries.push_back(is_openai ? openai_entry(entries.size(), numbers, is_base64)
                                : llama_entry(entries.size(), numbers, embedder.width()));
    tokens += input.size();
  }
  if (!is_openai) return entries;
  return {{"model", model},
          {"object", "list"},
          {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}},
          {"data", std::move(entries)}};
}

}  // namespace reprise::server
