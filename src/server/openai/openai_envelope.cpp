#include "server/openai/openai_envelope.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

#include "chat/prompt/prompt_builder.h"
#include "server/protocol/reply_json.h"

namespace reprise::server {
namespace {

void add_usage(Json& out, const Outcome& finished) {
  const scheduler::Usage& usage = finished.usage;
  const Position prompt = usage.reused + usage.read;
  out["usage"] = {{"completion_tokens", usage.generated},
                  {"prompt_tokens", prompt},
                  {"total_tokens", prompt + usage.generated},
                  {"prompt_tokens_details", {{"cached_tokens", usage.reused}}}};
  out.update(accounts(finished));
}

}  // namespace

Envelope::Envelope(const Service& service, const Field& body, const scheduler::Request& request,
                   const Names& names)
    : service_(service),
      names_(names),
      id_(random_id(names.id_prefix)),
      created_(std::time(nullptr)),
      prompt_size_(length(request.prompt)),
      has_logprobs_(request.top_logprobs.has_value()),
      timed_(body["timings_per_token"].flag_or(false)),
      usage_chunk_(body["stream_options"]["include_usage"].flag_or(false)) {}

std::string Envelope::event(Json choice, const Output& output) const {
  Json chunk = wrap(names_.chunk, std::move(choice), output);
  if (timed_ && output.usage.generated > 0) chunk["timings"] = timings(output.usage);
  if (output.progress) chunk["prompt_progress"] = prompt_progress(*output.progress, prompt_size_);
  return to_event(chunk);
}

// The usage is in the last chunk either way. One without choices is sent only on request, since
// clients that do not expect it fail on it.
std::string Envelope::last_events(Json choice, const Outcome& finished) const {
  Json chunk = wrap(names_.chunk, std::move(choice), {});
  std::string events;
  if (usage_chunk_) {
    events = to_event(chunk);
    chunk["choices"].clear();
  }
  add_usage(chunk, finished);
  return events + to_event(chunk) + "data: [DONE]\n\n";
}

Json Envelope::document(Json choice, const Output& output, const Outcome& finished) const {
  Json out = wrap(names_.document, std::move(choice), output);
  add_usage(out, finished);
  return out;
}

Json Envelope::wrap(const char* object, Json choice, const Output& output) const {
  choice["index"] = 0;
  choice.emplace("finish_reason", nullptr);
  Json& logprobs = choice["logprobs"];
  if (has_logprobs_ && !output.choices.empty()) {
    logprobs["content"] = probabilities(output.choices, service_.prompt_builder.vocabulary());
  }
  return {{"id", id_},
          {"object", object},
          {"created", created_},
          {"model", service_.model.name},
          {"system_fingerprint", kBuild},
          {"choices", Json::array({std::move(choice)})}};
}

}  // namespace reprise::server
