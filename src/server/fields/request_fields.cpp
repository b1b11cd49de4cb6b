#include "server/fields/request_fields.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <utility>

#include "chat/prompt/prompt_builder.h"
#include "scheduler/engine_client.h"
#include "scheduler/request/stop_checker.h"
#include "server/fields/choices.h"
#include "server/fields/message_fields.h"
#include "server/fields/sampling_fields.h"
#include "server/fields/token_fields.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

// The memory that llguidance needs to compile a grammar, for each byte of the grammar's text.
constexpr std::size_t kBytesPerGbnfByte = 512;
constexpr std::size_t kBytesPerLarkByte = 128;
// Each reply has its own copy of the biases, and a completion returns them as JSON.
constexpr std::size_t kBytesPerBias = 256;

// Estimates the memory to compile a GBNF grammar. A counted repetition such as {1,9} is unrolled,
// up to llguidance's limit on all rules together.
std::size_t gbnf_bytes(const std::string& grammar) {
  constexpr std::size_t kBytesPerRepetition = 192 << 10;
  constexpr std::ptrdiff_t kMostUnrolled = 2000;
  constexpr std::size_t kBytesPerOperator = 5 << 10;  // each operator becomes a rule
  const auto is_operator = [](char c) {
    return std::string_view("?*+|(").find(c) != std::string_view::npos;
  };
  return (kBytesPerGbnfByte * grammar.size()) +
         (kBytesPerOperator * std::ranges::count_if(grammar, is_operator)) +
         (kBytesPerRepetition * std::min(std::ranges::count(grammar, '{'), kMostUnrolled));
}

// Estimates the memory of the DRY and penalty samplers. Each keeps a history of up to the context's
// length. DRY also indexes every token that ends in the start of a sequence breaker. For a common
// letter that is a tenth of the vocabulary, at over 100 bytes a token.
std::size_t sampler_bytes(const Sampling& sampling, const engine::Vocabulary& vocabulary,
                          Position context) {
  const auto history = [&](int last_n) {
    return sizeof(Token) * (last_n < 0 ? context : std::min(last_n, context));
  };
  const std::size_t dry = (12 * sampling.dry_sequence_breakers.size() * vocabulary.size()) +
                          (2 * history(sampling.dry_penalty_last_n));
  return (std::ranges::count(sampling.samplers, "dry") * (sampling.dry_multiplier == 0 ? 0 : dry)) +
         (std::ranges::count(sampling.samplers, "penalties") * history(sampling.repeat_last_n));
}

void refuse_unsupported(const Field& body) {
  const auto refuse_if = [&](const char* name, bool asks) {
    if (asks) body[name].refuse("is not supported");
  };
  for (const char* name : {"echo", "grammar_lazy", "reasoning_control"}) {
    refuse_if(name, body[name].flag_or(false));
  }
  for (const char* name : {"reasoning_budget_start_tag", "generation_prompt"}) {
    refuse_if(name, !body[name].text_or("").empty());
  }
  refuse_if("preserved_tokens", !body["preserved_tokens"].items().empty());
  refuse_if("adaptive_target", body["adaptive_target"] && body["adaptive_target"].json() >= 0);
  refuse_if("best_of", body["best_of"] && body["best_of"].integer(1) > parse_choice_count(body));
}

std::vector<std::string> parse_stops(const Field& field) {
  std::vector<std::string> stops;
  if (field.json().is_string()) {
    stops.push_back(field.text());
  } else {
    require_at_most(field, field.items().size(), kMostListed, "strings");
    for (const Field& item : field.items()) stops.push_back(item.text());
  }
  std::erase(stops, "");
  return stops;
}

// Returns the control tokens that the stop strings contain. A control token normally produces no
// text, so the scheduler must spell these out, or such a stop string could never match.
Tokens control_tokens_in(const std::vector<std::string>& stops,
                         const engine::Vocabulary& vocabulary) {
  Tokens tokens;
  for (const std::string& stop : stops) {
    for (const Token token : vocabulary.tokenize(stop, {.parse_special = true})) {
      if (vocabulary.is_control(token) && !vocabulary.ends_reply(token)) tokens.push_back(token);
    }
  }
  return tokens;
}

std::optional<int> parse_max_tokens(const Field& body, std::optional<int> fallback) {
  const Field field = max_tokens_field(body);
  const int count = field ? field.integer(-1) : -1;
  return count < 0 ? fallback : count;
}

std::optional<int> parse_slot(const Field& field) {
  return field && field.integer(-1) >= 0 ? std::optional(field.integer(0)) : std::nullopt;
}

// Returns how many top candidates to report for each token, or nothing if no logprobs are wanted.
// `logprobs` is that count in a completion. In a chat it is a flag, and `top_logprobs` is the
// count.
std::optional<int> parse_top_logprobs(const Field& body) {
  if (const Field count = body["n_probs"]; count && count.integer(0) > 0) return count.integer(0);
  const Field logprobs = body["logprobs"];
  if (logprobs.json().is_number()) return logprobs.integer(0);
  const Field top = body["top_logprobs"];
  const int count = top ? top.integer(0) : 0;
  if (logprobs.flag_or(false)) return count;
  if (count > 0) top.refuse("needs `logprobs` to be true");
  return std::nullopt;
}

// Candidates are held in memory until the client has read them, so their total is limited. Returns
// a `max_tokens` within that limit, for `top` candidates a token. A request with a usual `top` and
// no `max_tokens` is capped silently. Any other request that could exceed the limit is refused.
std::optional<int> fit_candidates(const RequestContext& call, int top,
                                  std::optional<int> max_tokens) {
  const Field body = call.body();
  const std::int64_t context = call.service.context;
  const bool is_usual = top <= kUsualCandidates;
  const std::int64_t most = std::max(kMostCandidates, is_usual ? kUsualCandidates * context : 0);
  const auto replies =
      static_cast<std::int64_t>(count_prompts(body["prompt"])) * parse_choice_count(body);
  const std::int64_t each = most / std::max<std::int64_t>(1, top * replies);
  if (is_usual && each >= context) return max_tokens;
  if (is_usual && !max_tokens) return static_cast<int>(each);
  if (max_tokens.value_or(Field::kMostInt) <= each) return max_tokens;
  body.first_of({"n_probs", "top_logprobs", "logprobs"})
      .refuse(std::format("{}{} needs a max_tokens of at most {}", top,
                          replies > 1 ? std::format(" for each of {} replies", replies) : "",
                          each));
}

}  // namespace

Field max_tokens_field(const Field& body) {
  return body.first_of({"n_predict", "max_completion_tokens", "max_tokens", "max_output_tokens"});
}

scheduler::Request parse_request(const RequestContext& call) {
  const Service& service = call.service;
  const Field body = call.body();
  refuse_unsupported(body);
  require_at_most(body["grammar"], body["grammar"].text_or("").size(), kMostGrammarBytes, "bytes");
  const engine::Vocabulary& vocabulary = service.vocabulary;
  std::optional<int> top = parse_top_logprobs(body);
  if (top) top = std::min(*top, vocabulary.size());
  std::optional<int> max_tokens = parse_max_tokens(body, service.max_tokens);
  if (top) max_tokens = fit_candidates(call, *top, max_tokens);
  Sampling sampling = parse_sampling(body, service.sampling, vocabulary);
  call.memory->add_compiled(gbnf_bytes(sampling.grammar), "grammar");
  call.memory->add_compiled(sampler_bytes(sampling, vocabulary, service.context), "samplers");
  call.memory->add_compiled(kBytesPerBias * sampling.logit_bias.size(), "logit_bias");
  const std::vector<std::string> stops = parse_stops(body.first_of({"stop", "stop_sequences"}));
  scheduler::StopChecker::check_limits(stops);
  return {.sampling = std::move(sampling),
          .max_tokens = max_tokens,
          .top_logprobs = top,
          .stops = stops,
          .spelled = control_tokens_in(stops, vocabulary),
          .slot = parse_slot(body["id_slot"]),
          .reuse = body["cache_prompt"].flag_or(service.cache_prompt),
          .scope = call.scope,
          .tenant = call.tenant(),
          .scales = parse_scales(call)};
}

void set_constraint(Constraint constraint, const RequestContext& call,
                    scheduler::Request& request) {
  call.memory->add_compiled(kBytesPerLarkByte * constraint.lark.size(), "body");
  request.sampling.constraint = std::move(constraint);
}

scheduler::Request parse_completion_settings(const RequestContext& call) {
  scheduler::Request request = parse_request(call);
  if (const Field indent = call.body()["n_indent"]) request.lines.indent = indent.integer(-1);
  if (const Field time = call.body()["t_max_predict_ms"]) {
    request.lines.seconds = time.integer(-1) / 1000.0;
  }
  chat::Conversation options = parse_chat_options(call.body());
  options.scope = call.scope;
  options.own_grammar = !request.sampling.grammar.empty();
  set_constraint(call.service.prompt_builder().completion_constraint(options), call, request);
  return request;
}

Json to_json(const scheduler::Request& request) {
  Json out = to_json(request.sampling);
  out["n_predict"] = request.max_tokens.value_or(-1);
  out["max_tokens"] = request.max_tokens.value_or(-1);
  out["n_probs"] = request.top_logprobs.value_or(0);
  out["stop"] = request.stops;
  Json& adapters = out["lora"] = Json::array();
  for (const float scale : request.scales) {
    adapters.push_back(Json{{"id", adapters.size()}, {"scale", scale}});
  }
  return out;
}

}  // namespace reprise::server
