// OpenAI's /v1/chat/completions.
#include <nlohmann/json.hpp>

#include <utility>

#include "api/openai_envelope.h"
#include "api/openai_messages.h"
#include "api/request_fields.h"
#include "api/routes.h"
#include "chat/prompter.h"
#include "schedule/scheduler.h"

namespace reprise::api {
namespace {

constexpr Envelope::Names kNames{
    .id_prefix = "chatcmpl", .document = "chat.completion", .chunk = "chat.completion.chunk"};

Json to_json(const chat::Delta& delta) {
  Json out = Json::object();
  if (!delta.reasoning.empty()) out["reasoning_content"] = delta.reasoning;
  if (!delta.content.empty()) out["content"] = delta.content;
  return out;
}

class ChatWriter : public Writer {
 public:
  ChatWriter(Envelope envelope, chat::ReplyParser parser)
      : envelope_(std::move(envelope)), parser_(std::move(parser)) {}

  std::string events(const Output& output) override {
    std::string events = opening();
    const chat::Delta delta = parser_.feed(output.text);
    if (!delta.empty() || output.choices.empty() || envelope_.has_logprobs()) {
      events += envelope_.event({{"delta", to_json(delta)}}, output);
    }
    return events;
  }

  std::string last_events(const schedule::Finished& finished) override {
    std::string events = opening();
    if (const chat::Delta delta = parser_.finish(""); !delta.empty()) {
      events += envelope_.event({{"delta", to_json(delta)}}, {});
    }
    return events + envelope_.last_events({{"delta", Json::object()}}, finished);
  }

  Json document(const Output& output, const schedule::Finished& finished) override {
    Json message{{"role", "assistant"}, {"content", ""}};
    message.update(to_json(parser_.finish(output.text)));
    return envelope_.document({{"message", std::move(message)}}, output, finished);
  }

 private:
  // The chunk that names the role, the first time.
  std::string opening() {
    if (std::exchange(opened_, true)) return "";
    return envelope_.event({{"delta", {{"role", "assistant"}, {"content", nullptr}}}}, {});
  }

  Envelope envelope_;
  chat::ReplyParser parser_;
  bool opened_ = false;
};

}  // namespace

std::unique_ptr<Relay> openai_chat(const Service& service, const Field& body) {
  schedule::Request request = read_request(body, service);
  if (const Field choice = body["tool_choice"];
      choice && choice.json() != "auto" && choice.json() != "none") {
    choice.refuse(R"(only "auto" and "none" are supported)");
  }
  chat::Prompt prompt =
      service.prompter.prompt(read_conversation(body), service.scheduler.context());
  request.prompt = std::move(prompt.tokens);
  request.boundaries = prompt.boundaries;
  request.spelled = std::move(prompt.spelled);
  auto writer = std::make_unique<ChatWriter>(Envelope(service, body, request, kNames),
                                             std::move(prompt.parser));
  return std::make_unique<Relay>(service, body, std::move(request), std::move(writer));
}

}  // namespace reprise::api
