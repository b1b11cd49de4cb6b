#include "api/chat_relay.h"

#include <utility>

#include "api/request_fields.h"
#include "schedule/scheduler.h"

namespace reprise::api {
namespace {

class ParsingWriter : public Writer {
 public:
  ParsingWriter(const Call& call, const schedule::Scales& scales, chat::Prompt prompt,
                std::unique_ptr<Writer> protocol)
      : scheduler_(call.service.scheduler),
        scope_(schedule::scaled(call.scope, scales)),
        prompt_(std::move(prompt)),
        protocol_(std::move(protocol)) {}

  std::string events(const Output& output) override {
    return protocol_->events(with(prompt_.parser.feed(output.text), output));
  }

  std::string last_events(const Outcome& finished) override {
    prompt_.remember(reply_);
    const Output held{.usage = finished.usage, .delta = prompt_.parser.finish("")};
    const std::string events = held.delta.empty() ? "" : protocol_->events(held);
    return events + protocol_->last_events(finished);
  }

  std::string error_events(const Failure& failure) override {
    return protocol_->error_events(failure);
  }

  Json document(const Output& output, const Outcome& finished) override {
    const Output whole = with(prompt_.parser.finish(output.text), output);
    prompt_.remember(reply_);
    return protocol_->document(whole, finished);
  }

  void delivered() override {
    if (Tokens next = prompt_.foresee(reply_); !next.empty()) {
      scheduler_.expect(std::move(next), scope_);
    }
  }

 private:
  Output with(chat::Delta delta, Output output) {
    for (const Choice& choice : output.choices) reply_.push_back(choice.token);
    output.delta = std::move(delta);
    return output;
  }

  schedule::Scheduler& scheduler_;
  Scope scope_;
  chat::Prompt prompt_;
  std::unique_ptr<Writer> protocol_;
  Tokens reply_;
};

}  // namespace

PreparedChat prepare_chat(const Call& call, Chat chat) {
  schedule::Request request = read_request(call);
  Outline outline = outline_of(chat, call.document);
  chat.conversation.own_grammar = !request.sampling.grammar.empty();
  chat.conversation.scope = call.scope;
  chat::Prompt prompt =
      call.service.prompter.prompt(std::move(chat.conversation), call.service.scheduler.context());
  request.prompt = std::move(prompt.tokens);
  request.images = std::move(prompt.images);
  request.boundaries = prompt.boundaries;
  request.spelled = std::move(prompt.spelled);
  request.sampling.constraint = prompt.constraint;
  return {std::move(request), std::move(prompt), std::move(outline)};
}

std::unique_ptr<Relay> relay_chat(const Call& call, Chat chat, const MakeWriter& make_writer) {
  Relay::require_room();
  auto [request, prompt, outline] = prepare_chat(call, std::move(chat));
  auto writer = std::make_unique<ParsingWriter>(call, request.scales, std::move(prompt),
                                                make_writer(request));
  return std::make_unique<Relay>(call, std::move(request), std::move(outline), std::move(writer));
}

}  // namespace reprise::api
