#include "api/chat_relay.h"

#include <utility>

#include "api/request_fields.h"
#include "chat/prompter.h"
#include "schedule/scheduler.h"

namespace reprise::api {
namespace {

class ParsingWriter : public Writer {
 public:
  ParsingWriter(chat::Prompt prompt, std::unique_ptr<Writer> protocol)
      : prompt_(std::move(prompt)), protocol_(std::move(protocol)) {}

  std::string events(const Output& output) override {
    return protocol_->events(with(prompt_.parser.feed(output.text), output));
  }

  std::string last_events(const schedule::Finished& finished) override {
    prompt_.remember(reply_);
    const Output held{.usage = finished.usage, .delta = prompt_.parser.finish("")};
    const std::string events = held.delta.empty() ? "" : protocol_->events(held);
    return events + protocol_->last_events(finished);
  }

  std::string error_events(const Failure& failure) override {
    return protocol_->error_events(failure);
  }

  Json document(const Output& output, const schedule::Finished& finished) override {
    const Output whole = with(prompt_.parser.finish(output.text), output);
    prompt_.remember(reply_);
    return protocol_->document(whole, finished);
  }

 private:
  Output with(chat::Delta delta, Output output) {
    for (const Choice& choice : output.choices) reply_.push_back(choice.token);
    output.delta = std::move(delta);
    return output;
  }

  chat::Prompt prompt_;
  std::unique_ptr<Writer> protocol_;
  Tokens reply_;
};

}  // namespace

std::unique_ptr<Relay> relay_chat(const Service& service, const Field& body,
                                  chat::Conversation conversation, const MakeWriter& make_writer) {
  schedule::Request request = read_request(body, service);
  conversation.own_grammar = !request.sampling.grammar.empty();
  chat::Prompt prompt =
      service.prompter.prompt(std::move(conversation), service.scheduler.context());
  request.prompt = std::move(prompt.tokens);
  request.boundaries = prompt.boundaries;
  request.spelled = std::move(prompt.spelled);
  request.sampling.constraint = prompt.constraint;
  auto writer = std::make_unique<ParsingWriter>(std::move(prompt), make_writer(request));
  return std::make_unique<Relay>(service, body, std::move(request), std::move(writer));
}

}  // namespace reprise::api
