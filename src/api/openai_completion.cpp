// OpenAI's /v1/completions.
#include <nlohmann/json.hpp>

#include <utility>

#include "api/openai_envelope.h"
#include "api/reply_json.h"
#include "api/request_fields.h"
#include "api/routes.h"

namespace reprise::api {
namespace {

constexpr Envelope::Names kNames{
    .id_prefix = "cmpl-", .document = "text_completion", .chunk = "text_completion"};

Json ending(const std::string& text, const schedule::Finished& finished) {
  return {{"text", text}, {"finish_reason", finish_reason(finished.ending)}};
}

class TextWriter : public Writer {
 public:
  explicit TextWriter(Envelope envelope) : envelope_(std::move(envelope)) {}

  std::string events(const Output& output) override {
    return envelope_.event({{"text", output.text}}, output);
  }

  std::string last_events(const schedule::Finished& finished) override {
    return envelope_.last_events(ending("", finished), finished.usage);
  }

  Json document(const Output& output, const schedule::Finished& finished) override {
    return envelope_.document(ending(output.text, finished), output);
  }

 private:
  Envelope envelope_;
};

}  // namespace

std::unique_ptr<Relay> openai_completion(const Service& service, const Field& body) {
  schedule::Request request = read_completion(body, service);
  auto writer = std::make_unique<TextWriter>(Envelope(service, body, request, kNames));
  return std::make_unique<Relay>(service, body, std::move(request), std::move(writer));
}

}  // namespace reprise::api
