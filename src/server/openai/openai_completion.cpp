// OpenAI's /v1/completions.
#include <nlohmann/json.hpp>

#include <utility>

#include "server/fields/choices.h"
#include "server/fields/token_fields.h"
#include "server/openai/envelope.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

constexpr Envelope::Names kTextNames{
    .id_prefix = "cmpl-", .document = "text_completion", .chunk = "text_completion"};

Json ending(const std::string& text, const ReplyOutcome& finished) {
  return {{"text", text}, {"finish_reason", finish_reason(finished.ending)}};
}

// Formats one choice of a text completion.
class TextWriter : public Writer {
 public:
  explicit TextWriter(Envelope envelope) : envelope_(std::move(envelope)) {}

  std::string events(const Output& output) override {
    return envelope_.event({{"text", output.text}}, output);
  }

  std::string last_events(const ReplyOutcome& finished) override {
    return envelope_.last_events(ending("", finished), finished);
  }

  Json document(const Output& output, const ReplyOutcome& finished) override {
    return envelope_.document(ending(output.text, finished), output, finished);
  }

  Json join(Json documents) const override { return Envelope::join(std::move(documents)); }

 private:
  Envelope envelope_;
};

}  // namespace

std::unique_ptr<ResponseStream> openai_completion(const RequestContext& call) {
  std::vector<scheduler::Request> requests = parse_completions(call);
  const Field body = call.body();
  const auto shared =
      std::make_shared<Envelope::SharedState>(body, kTextNames, count_prompts(body["prompt"]));
  std::vector<Submission> all;
  for (scheduler::Request& request : requests) {
    auto writer = std::make_unique<TextWriter>(Envelope(call.service, body, request, shared));
    all.push_back({.request = std::move(request), .writer = std::move(writer)});
  }
  return std::make_unique<ResponseStream>(call, std::move(all));
}

}  // namespace reprise::server
