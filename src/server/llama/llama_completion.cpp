// llama-server's /completion and /infill.
#include <nlohmann/json.hpp>

#include <utility>

#include "server/fields/choices.h"
#include "server/fields/infill_prompt.h"
#include "server/fields/request_fields.h"
#include "server/protocol/reply_json.h"
#include "server/protocol/telemetry.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

using scheduler::FinishReason;

const char* stop_type(FinishReason ending) {
  if (ending == FinishReason::kEndToken) return "eos";
  return ending == FinishReason::kStopString ? "word" : "limit";
}

// Implements `response_fields`: returns only the members that `paths` name, such as
// "timings/prompt_n". With no paths it returns everything.
Json pick(Json whole, const std::vector<std::string>& paths) {
  if (paths.empty()) return whole;
  Json picked = Json::object();
  for (const std::string& path : paths) {
    if (path.find('~') != std::string::npos) continue;  // a JSON pointer's escape; no name has one
    const Json::json_pointer pointer('/' + path);
    if (whole.contains(pointer)) picked[path] = whole.at(pointer);
  }
  return picked;
}

// Formats one reply as llama-server's /completion does. `index` numbers it among the request's
// replies.
class CompletionWriter : public Writer {
 public:
  CompletionWriter(const Service& service, const Field& body, const scheduler::Request& request,
                   std::size_t index)
      : service_(service),
        index_(index),
        vocabulary_(service.vocabulary),
        request_(request),
        returns_tokens_(body["return_tokens"].flag_or(false)),
        telemetry_(body, length(request.prompt)) {
    for (const Field& path : body["response_fields"].items()) paths_.push_back(path.text());
  }

  std::string events(const Output& output) override {
    Json event = part(output, /*with_tokens=*/true);
    event["stop"] = false;
    event.update(telemetry_.of(output));
    return to_event(event);
  }

  std::string last_events(const ReplyOutcome& finished) override {
    return to_event(document({}, finished));
  }

  Json document(const Output& output, const ReplyOutcome& finished) override {
    Json out = part(output, returns_tokens_);
    out["stop"] = true;
    out["id_slot"] = finished.slot;
    out["model"] = service_.model.name;
    out["generation_settings"] = to_json(request_);
    out["has_new_line"] = has_new_line_;
    out["truncated"] = finished.ending == FinishReason::kContextFull;
    out["stop_type"] = stop_type(finished.ending);
    out["stopping_word"] = finished.stop;
    // The last token is sampled but never run, so it is not in the KV cache.
    out["tokens_cached"] = length(request_.prompt) + std::max(generated_ - 1, 0);
    out.update(timings_and_cache(finished));
    out["prompt"] = vocabulary_.spell(request_.prompt);
    return pick(std::move(out), paths_);
  }

 private:
  Json part(const Output& output, bool with_tokens) {
    generated_ += static_cast<int>(output.choices.size());
    has_new_line_ = has_new_line_ || output.text.find('\n') != std::string::npos;
    Tokens tokens;
    if (with_tokens) {
      for (const Choice& choice : output.choices) tokens.push_back(choice.token);
    }
    Json out{{"index", index_},
             {"content", output.text},
             {"tokens", tokens},
             {"id_slot", -1},
             {"tokens_predicted", generated_},
             {"tokens_evaluated", length(request_.prompt)}};
    if (request_.top_logprobs && !output.choices.empty()) {
      out["completion_probabilities"] = probabilities(output.choices, vocabulary_);
    }
    return out;
  }

  const Service& service_;
  std::size_t index_;
  const engine::Vocabulary& vocabulary_;
  scheduler::Request request_;
  bool returns_tokens_;
  Telemetry telemetry_;
  std::vector<std::string> paths_;
  int generated_ = 0;
  bool has_new_line_ = false;
};

std::unique_ptr<ResponseStream> stream_completions(const RequestContext& call,
                                                   std::vector<scheduler::Request> requests) {
  std::vector<Submission> all;
  for (scheduler::Request& request : requests) {
    auto writer =
        std::make_unique<CompletionWriter>(call.service, call.body(), request, all.size());
    all.push_back({.request = std::move(request), .writer = std::move(writer)});
  }
  return std::make_unique<ResponseStream>(call, std::move(all));
}

}  // namespace

std::unique_ptr<ResponseStream> llama_completion(const RequestContext& call) {
  return stream_completions(call, parse_completions(call));
}

std::unique_ptr<ResponseStream> infill(const RequestContext& call) {
  std::vector<scheduler::Request> requests(parse_choice_count(call.body()));
  for (std::size_t index = 0; index < requests.size(); ++index) {
    requests[index] = parse_completion_settings(call);
    parse_infill_prompt(call, requests[index]);
    make_choice(call, index, requests[index]);
  }
  return stream_completions(call, std::move(requests));
}

}  // namespace reprise::server
