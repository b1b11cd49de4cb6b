// The route /v1/chat/completions, and its replies. openai_chat_request.cpp parses the request.
#include <nlohmann/json.hpp>

#include <optional>
#include <set>
#include <utility>

#include "server/fields/choices.h"
#include "server/fields/conversations.h"
#include "server/fields/tool_fields.h"
#include "server/openai/envelope.h"
#include "server/protocol/chat_stream.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

constexpr Envelope::Names kChatNames{
    .id_prefix = "chatcmpl-", .document = "chat.completion", .chunk = "chat.completion.chunk"};

// Clients concatenate every string in a call's deltas, so only the first delta may have the id,
// type and name.
Json call_json(const chat::CallDelta& call) {
  if (call.id.empty())
    return {{"index", call.index}, {"function", {{"arguments", call.arguments}}}};
  return {{"index", call.index},
          {"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

Json custom_call_json(const chat::CallDelta& call) {
  return {{"index", call.index},
          {"id", call.id},
          {"type", "custom"},
          {"custom", {{"name", call.name}, {"input", custom_input(call.arguments)}}}};
}

std::set<std::string> custom_tool_names(const Field& body) {
  std::set<std::string> names;
  for (const Field& tool : tools_of(body)) {
    if (tool["type"].json() == "custom") names.insert(tool["custom"]["name"].text());
  }
  return names;
}

// Formats one choice of a chat completion. `custom_tools` names the tools that take free text. The
// model wraps that text in JSON arguments, so such a call is held back until it is complete.
class ChatCompletionWriter : public Writer {
 public:
  ChatCompletionWriter(Envelope envelope, std::set<std::string> custom_tools)
      : envelope_(std::move(envelope)), custom_tools_(std::move(custom_tools)) {}

  std::string events(const Output& output) override {
    std::string events = opening();
    if (!output.delta.empty() || output.is_idle() || envelope_.has_logprobs()) {
      events += envelope_.event({{"delta", delta_json(output.delta)}}, output);
    }
    return events;
  }

  std::string last_events(const ReplyOutcome& finished) override {
    std::string events = opening();
    if (pending_custom_call_) {
      Json delta;
      flush_custom_call(delta);
      events += envelope_.event({{"delta", std::move(delta)}}, {});
    }
    return events + envelope_.last_events(ending("delta", Json::object(), finished), finished);
  }

  Json document(const Output& output, const ReplyOutcome& finished) override {
    Json message{{"role", "assistant"}, {"content", ""}};
    message.update(delta_json(output.delta));
    flush_custom_call(message);
    if (called_) {
      for (Json& call : message["tool_calls"]) call.erase("index");
    }
    return envelope_.document(ending("message", std::move(message), finished), output, finished);
  }

  Json join(Json documents) const override { return Envelope::join(std::move(documents)); }

 private:
  // Returns the stream's first chunk, which names the role, and "" on later calls.
  std::string opening() {
    if (std::exchange(opened_, true)) return "";
    return envelope_.event({{"delta", {{"role", "assistant"}, {"content", nullptr}}}}, {});
  }

  Json delta_json(const chat::Delta& delta) {
    Json out = Json::object();
    if (!delta.reasoning.empty()) out["reasoning_content"] = delta.reasoning;
    if (!delta.content.empty()) out["content"] = delta.content;
    for (const chat::CallDelta& call : delta.calls) {
      if (!call.id.empty()) flush_custom_call(out);
      if (pending_custom_call_) {
        pending_custom_call_->arguments += call.arguments;
      } else if (custom_tools_.contains(call.name)) {
        pending_custom_call_ = call;
      } else {
        out["tool_calls"].push_back(call_json(call));
      }
    }
    called_ = called_ || !delta.calls.empty();
    return out;
  }

  void flush_custom_call(Json& out) {
    if (pending_custom_call_) out["tool_calls"].push_back(custom_call_json(*pending_custom_call_));
    pending_custom_call_.reset();
  }

  Json ending(const char* key, Json value, const ReplyOutcome& finished) const {
    const bool calls = called_ && finished.ending == scheduler::FinishReason::kEndToken;
    return {{key, std::move(value)},
            {"finish_reason", calls ? "tool_calls" : finish_reason(finished.ending)}};
  }

  Envelope envelope_;
  std::set<std::string> custom_tools_;
  std::optional<chat::CallDelta> pending_custom_call_;  // until its input is complete
  bool opened_ = false;
  bool called_ = false;
};

}  // namespace

std::unique_ptr<ResponseStream> openai_chat(const RequestContext& call) {
  const auto shared = std::make_shared<Envelope::SharedState>(call.body(), kChatNames, 1);
  if (call.opened) shared->id = call.opened->id;
  const auto make_writer = [&](const PreparedChat& chat) {
    return std::make_unique<ChatCompletionWriter>(
        Envelope(call.service, call.body(), chat.request, shared), custom_tool_names(call.body()));
  };
  return stream_chat(call, parse_openai_chat(call.body()), make_writer, kMostChoices);
}

}  // namespace reprise::server
