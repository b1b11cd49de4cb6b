#include "server/openai/envelope.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

#include "server/fields/choices.h"
#include "server/protocol/reply_json.h"

namespace reprise::server {

Envelope::SharedState::SharedState(const Field& body, const Names& its_names, std::size_t prompts)
    : names(its_names),
      id(random_id(names.id_prefix)),
      created(std::time(nullptr)),
      choices_per_prompt(parse_choice_count(body)),
      unfinished(choices_per_prompt * prompts) {}

Envelope::Envelope(const Service& service, const Field& body, const scheduler::Request& request,
                   std::shared_ptr<SharedState> shared)
    : service_(service),
      shared_(std::move(shared)),
      index_(shared_->next_index++),
      prompt_size_(length(request.prompt)),
      has_logprobs_(request.top_logprobs.has_value()),
      telemetry_(body, prompt_size_),
      usage_chunk_(body["stream_options"]["include_usage"].flag_or(false)) {}

std::string Envelope::event(Json choice, const Output& output) const {
  Json chunk = wrap(shared_->names.chunk, std::move(choice), output);
  chunk.update(telemetry_.of(output));
  return to_event(chunk);
}

// The last chunk of the stream always carries the usage. It is a separate chunk without choices
// only if `include_usage` asks for that, since clients that do not expect one fail on it.
std::string Envelope::last_events(Json choice, const ReplyOutcome& finished) const {
  Json chunk = wrap(shared_->names.chunk, std::move(choice), {});
  count(finished);
  if (shared_->unfinished > 0) return to_event(chunk);
  std::string events;
  if (usage_chunk_) {
    events = to_event(chunk);
    chunk["choices"].clear();
  }
  add_usage(chunk, finished);
  return events + to_event(chunk) + "data: [DONE]\n\n";
}

Json Envelope::document(Json choice, const Output& output, const ReplyOutcome& finished) const {
  Json out = wrap(shared_->names.document, std::move(choice), output);
  count(finished);
  add_usage(out, finished);
  return out;
}

// The timings and the `cache` object come from the first choice, which prefilled the prompt. The
// usage comes from the last, which has the sum of all.
Json Envelope::join(Json documents) {
  Json& first = documents.front();
  for (std::size_t i = 1; i < documents.size(); ++i) {
    first["choices"].push_back(std::move(documents[i]["choices"][0]));
  }
  first["usage"] = documents.back()["usage"];
  return std::move(first);
}

void Envelope::count(const ReplyOutcome& finished) const {
  --shared_->unfinished;
  shared_->completion_tokens += finished.usage.generated;
  if (index_ % shared_->choices_per_prompt > 0) return;
  shared_->prompt_tokens += prompt_size_;
  shared_->cached_tokens += finished.usage.reused;
}

void Envelope::add_usage(Json& out, const ReplyOutcome& finished) const {
  out["usage"] = {{"completion_tokens", shared_->completion_tokens},
                  {"prompt_tokens", shared_->prompt_tokens},
                  {"total_tokens", shared_->prompt_tokens + shared_->completion_tokens},
                  {"prompt_tokens_details", {{"cached_tokens", shared_->cached_tokens}}}};
  out.update(timings_and_cache(finished));
}

Json Envelope::wrap(const char* object, Json choice, const Output& output) const {
  choice["index"] = index_;
  choice.emplace("finish_reason", nullptr);
  Json& logprobs = choice["logprobs"];
  if (has_logprobs_ && !output.choices.empty()) {
    logprobs["content"] = probabilities(output.choices, service_.vocabulary);
  }
  return {{"id", shared_->id},
          {"object", object},
          {"created", shared_->created},
          {"model", service_.model.name},
          {"system_fingerprint", kBuild},
          {"choices", Json::array({std::move(choice)})}};
}

}  // namespace reprise::server
