#include "server/router/waiting_stream.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

#include "server/protocol/reply_json.h"
#include "server/router/model_field.h"

namespace reprise::server {
namespace {

Json response_error(const Json& refusal) {
  const Json& error = refusal.at("error");
  const bool is_ours = error.at("type") != "invalid_request_error";
  return {{"code", is_ours ? "server_error" : "invalid_prompt"}, {"message", error.at("message")}};
}

}  // namespace

Json refusal_for(const std::string& path, const Failure& failure) {
  return path == "/v1/messages" ? to_anthropic_json(failure) : to_json(failure);
}

std::string failure_event(const std::string& path, const Json& refusal) {
  if (path == "/v1/messages") return to_named_event(refusal);
  if (!path.ends_with("/responses")) return to_event(refusal);
  Json event{{"type", "error"}, {"param", nullptr}, {"error", response_error(refusal)}};
  event.update(response_error(refusal));
  return to_named_event(event);
}

std::optional<WaitingStream> WaitingStream::of(const std::string& path, std::string_view body) {
  if (!find_member(body, "stream").starts_with("true")) return std::nullopt;
  const auto as = [&](Protocol protocol) { return WaitingStream(protocol, path, body); };
  if (path == "/v1/messages") return as(Protocol::kMessages);
  if (path == "/v1/completions") return as(Protocol::kCompletion);
  if (path.ends_with("/responses")) return as(Protocol::kResponses);
  if (path.ends_with("/chat/completions")) return as(Protocol::kChat);
  if (path.starts_with("/completion") || path == "/infill") return as(Protocol::kLlama);
  return std::nullopt;
}

WaitingStream::WaitingStream(Protocol protocol, std::string path, std::string_view body)
    : protocol_(protocol), path_(std::move(path)), model_(model_field(body)) {
  opened_.id = random_id(protocol == Protocol::kResponses ? "resp_" : "chatcmpl-");
  if (protocol != Protocol::kMessages) return;
  const std::string thinking = string_member(find_member(body, "thinking"), "type");
  opened_.thinks = thinking == "enabled" || thinking == "adaptive";
}

std::string WaitingStream::heartbeat() {
  switch (protocol_) {
    case Protocol::kLlama:
      return to_event({{"index", 0}, {"content", ""}, {"tokens", Json::array()}, {"stop", false}});
    case Protocol::kCompletion:
      return chunk("text_completion", {{"text", ""}});
    case Protocol::kChat:
      return chunk("chat.completion.chunk", {{"delta", Json::object()}});
    case Protocol::kResponses:
      return response_event(opened_.events == 0 ? "created" : "in_progress");
    case Protocol::kMessages:
      break;
  }
  return message_events();
}

std::string WaitingStream::failure_events(const Json& refusal) {
  std::string events = failure_event(path_, refusal);
  if (protocol_ == Protocol::kResponses)
    events += response_event("failed", response_error(refusal));
  return events;
}

std::string WaitingStream::chunk(const char* object, Json choice) const {
  choice.update({{"index", 0}, {"finish_reason", nullptr}, {"logprobs", nullptr}});
  return to_event({{"id", opened_.id},
                   {"object", object},
                   {"created", std::time(nullptr)},
                   {"model", model_},
                   {"choices", Json::array({std::move(choice)})}});
}

std::string WaitingStream::response_event(const char* what, const Json& error) {
  const Json response{{"id", opened_.id},
                      {"object", "response"},
                      {"created_at", std::time(nullptr)},
                      {"model", model_},
                      {"status", error.is_null() ? "in_progress" : "failed"},
                      {"error", error},
                      {"output", Json::array()},
                      {"parallel_tool_calls", true},
                      {"tool_choice", "auto"},
                      {"tools", Json::array()}};
  return to_named_event({{"type", std::string("response.") + what},
                         {"response", response},
                         {"sequence_number", opened_.events++}});
}

// Anthropic's SDKs swallow a `ping`. So the first heartbeat starts the message and an empty block,
// and later ones are empty deltas of that block.
std::string WaitingStream::message_events() {
  const std::string kind = opened_.thinks ? "thinking" : "text";
  if (opened_.events++ > 0) {
    const Json delta{{"type", kind + "_delta"}, {kind, ""}};
    return to_named_event({{"type", "content_block_delta"}, {"index", 0}, {"delta", delta}});
  }
  const Json message{
      {"id", random_id("msg_")},  {"type", "message"},
      {"role", "assistant"},      {"model", model_},
      {"content", Json::array()}, {"usage", {{"input_tokens", 0}, {"output_tokens", 0}}},
      {"stop_reason", nullptr},   {"stop_sequence", nullptr}};
  Json block{{"type", kind}, {kind, ""}};
  if (opened_.thinks) block["signature"] = "";
  return to_named_event({{"type", "message_start"}, {"message", message}}) +
         to_named_event({{"type", "content_block_start"}, {"index", 0}, {"content_block", block}});
}

}  // namespace reprise::server
