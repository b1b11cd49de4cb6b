// OpenAI's /v1/chat/completions.
#include <nlohmann/json.hpp>

#include <utility>

#include "server/fields/choices.h"
#include "server/fields/conversations.h"
#include "server/openai/openai_envelope.h"
#include "server/protocol/chat_stream.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

constexpr Envelope::Names kChatNames{
    .id_prefix = "chatcmpl-", .document = "chat.completion", .chunk = "chat.completion.chunk"};

// Clients join the strings of a call's deltas, so only the first has the id, type and name.
Json call_json(const chat::CallDelta& call) {
  if (call.id.empty())
    return {{"index", call.index}, {"function", {{"arguments", call.arguments}}}};
  return {{"index", call.index},
          {"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

class ChatWriter : public Writer {
 public:
  explicit ChatWriter(Envelope envelope) : envelope_(std::move(envelope)) {}

  std::string events(const Output& output) override {
    std::string events = opening();
    if (!output.delta.empty() || output.is_idle() || envelope_.has_logprobs()) {
      events += envelope_.event({{"delta", write(output.delta)}}, output);
    }
    return events;
  }

  std::string last_events(const Outcome& finished) override {
    const std::string events = opening();
    return events + envelope_.last_events(ending("delta", Json::object(), finished), finished);
  }

  Json document(const Output& output, const Outcome& finished) override {
    Json message{{"role", "assistant"}, {"content", ""}};
    message.update(write(output.delta));
    if (called_) {
      for (Json& call : message["tool_calls"]) call.erase("index");
    }
    return envelope_.document(ending("message", std::move(message), finished), output, finished);
  }

  Json join(Json documents) const override { return Envelope::join(std::move(documents)); }

 private:
  // The chunk that names the role, the first time.
  std::string opening() {
    if (std::exchange(opened_, true)) return "";
    return envelope_.event({{"delta", {{"role", "assistant"}, {"content", nullptr}}}}, {});
  }

  Json write(const chat::Delta& delta) {
    Json out = Json::object();
    if (!delta.reasoning.empty()) out["reasoning_content"] = delta.reasoning;
    if (!delta.content.empty()) out["content"] = delta.content;
    for (const chat::CallDelta& call : delta.calls) out["tool_calls"].push_back(call_json(call));
    called_ = called_ || !delta.calls.empty();
    return out;
  }

  Json ending(const char* key, Json value, const Outcome& finished) const {
    const bool calls = called_ && finished.ending == scheduler::Ending::kEndToken;
    return {{key, std::move(value)},
            {"finish_reason", calls ? "tool_calls" : finish_reason(finished.ending)}};
  }

  Envelope envelope_;
  bool opened_ = false;
  bool called_ = false;
};

}  // namespace

std::unique_ptr<ResponseStream> openai_chat(const RequestContext& call) {
  const auto answer = std::make_shared<Envelope::Answer>(call.body(), kChatNames, 1);
  const auto make_writer = [&](const PreparedChat& chat) {
    return std::make_unique<ChatWriter>(Envelope(call.service, call.body(), chat.request, answer));
  };
  return stream_chat(call, read_openai_chat(call.body()), make_writer, kMostChoices);
}

}  // namespace reprise::server
