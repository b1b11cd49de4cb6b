// The route /v1/messages, and its replies in Anthropic's format. anthropic_request.cpp parses the
// request.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/key.h"
#include "chat/prompt/prompt_builder.h"
#include "server/fields/conversations.h"
#include "server/fields/message_fields.h"
#include "server/protocol/block_writer.h"
#include "server/protocol/chat_stream.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

using Kind = ContentBlock::Kind;

// Clients drop a thinking block that has no signature, so we send a hash of the text. We never
// verify it, since a client may send any text in any case.
std::string signature(const ContentBlock& block) {
  return block.text.empty() ? "" : hash(block.text).hex();
}

Json block_json(const ContentBlock& block) {
  if (block.kind == Kind::kText) return {{"type", "text"}, {"text", block.text}};
  if (block.kind == Kind::kReasoning) {
    return {{"type", "thinking"}, {"thinking", block.text}, {"signature", signature(block)}};
  }
  return {{"type", "tool_use"},
          {"id", block.call_id},
          {"name", block.name},
          {"input", parse_arguments(block.text)}};
}

Json delta_of(Kind kind, const std::string& text) {
  if (kind == Kind::kText) return {{"type", "text_delta"}, {"text", text}};
  if (kind == Kind::kReasoning) return {{"type", "thinking_delta"}, {"thinking", text}};
  return {{"type", "input_json_delta"}, {"partial_json", text}};
}

Json no_stop() {
  return {{"stop_reason", nullptr}, {"stop_sequence", nullptr}};
}

// Formats one reply as an Anthropic message, either whole or as a stream of events.
class MessageWriter : public BlockWriter {
 public:
  MessageWriter(std::string model, Position prompt_size, Kind first_kind)
      : model_(std::move(model)), prompt_size_(prompt_size), first_kind_(first_kind) {}

  std::string error_events(const Failure& failure) override {
    return to_named_event(to_anthropic_json(failure));
  }

  // Continues a stream that the router began while the model was loading. The client has already
  // received `message_start` and the start of an empty block, so those events are discarded.
  void adopt(const OpenedStream& opened) {
    begin({});
    open_empty(opened.thinks ? Kind::kReasoning : Kind::kText);
  }

 private:
  std::string start_events(const scheduler::Usage& usage) override {
    return to_named_event({{"type", "message_start"}, {"message", empty_message(usage)}});
  }

  std::string open_events() override {
    return block_event("content_block_start", {{"content_block", block_json(blocks().back())}});
  }

  std::string delta_events(const std::string& text) override {
    return block_event("content_block_delta", {{"delta", delta_of(blocks().back().kind, text)}});
  }

  std::string close_events(bool /*cut_short*/) override {
    std::string events;
    if (const ContentBlock& block = blocks().back(); block.kind == Kind::kReasoning) {
      const Json delta{{"type", "signature_delta"}, {"signature", signature(block)}};
      events = block_event("content_block_delta", {{"delta", delta}});
    }
    return events + block_event("content_block_stop", Json::object());
  }

  std::string end_events(const ReplyOutcome& finished) override {
    Json event{{"type", "message_delta"},
               {"delta", stop(finished)},
               {"usage", usage_json(finished.usage)}};
    event.update(timings_and_cache(finished));
    return to_named_event(event) + to_named_event({{"type", "message_stop"}});
  }

  // A heartbeat is an empty block, or an empty delta of the open block. A `ping` will not do,
  // because Anthropic's SDKs swallow it before the application's timer sees it. Nor will a
  // `message_delta`, which proxies take for the end of the message.
  std::string heartbeat_events() override {
    return blocks().empty() ? open_empty(first_kind_) : delta_events("");
  }

  Json whole_document(const ReplyOutcome& finished) override {
    Json message = empty_message(finished.usage);
    for (const ContentBlock& block : blocks()) message["content"].push_back(block_json(block));
    message.update(stop(finished));
    message.update(timings_and_cache(finished));
    return message;
  }

  std::string block_event(const char* type, const Json& members) const {
    Json event{{"type", type}, {"index", blocks().size() - 1}};
    event.update(members);
    return to_named_event(event);
  }

  Json empty_message(const scheduler::Usage& usage) const {
    Json message{{"id", random_id("msg_")},  {"type", "message"},
                 {"role", "assistant"},      {"model", model_},
                 {"content", Json::array()}, {"usage", usage_json(usage)}};
    message.update(no_stop());
    return message;
  }

  Json usage_json(const scheduler::Usage& usage) const {
    return {{"input_tokens", prompt_size_ - usage.reused},
            {"cache_creation_input_tokens", 0},
            {"cache_read_input_tokens", usage.reused},
            {"output_tokens", usage.generated}};
  }

  Json stop(const ReplyOutcome& finished) const {
    if (finished.ending == scheduler::FinishReason::kStopString) {
      return {{"stop_reason", "stop_sequence"}, {"stop_sequence", finished.stop}};
    }
    const bool called = std::ranges::count(blocks(), Kind::kCall, &ContentBlock::kind) > 0;
    const char* reason = called ? "tool_use" : "end_turn";
    if (reached_limit(finished.ending)) reason = "max_tokens";
    if (finished.ending == scheduler::FinishReason::kContextFull)
      reason = "model_context_window_exceeded";
    return {{"stop_reason", reason}, {"stop_sequence", nullptr}};
  }

  std::string model_;
  Position prompt_size_;
  Kind first_kind_;  // of the block that a heartbeat opens before the first token
};

// Guesses whether the reply will begin with reasoning or with text, by parsing a one-letter reply.
// A wrong guess only leaves an empty block. If the client asked for thinking we guess reasoning,
// since such a client drops an empty thinking block. Any other client may expect text first.
Kind guess_first_kind(const chat::Prompt& prompt, bool asks_for_thinking) {
  const bool thinks = !chat::ReplyParser(prompt.parser).finish("a").reasoning.empty();
  return thinks || asks_for_thinking ? Kind::kReasoning : Kind::kText;
}

}  // namespace

std::unique_ptr<ResponseStream> anthropic_messages(const RequestContext& call) {
  ParsedChat chat = parse_anthropic(call.body());
  const bool asks_for_thinking = chat.conversation.thinking.value_or(false);
  return stream_chat(call, std::move(chat), [&](const PreparedChat& prepared) {
    // Echo the requested model's name. Claude Code drops the thinking of a reply that names
    // another.
    auto writer = std::make_unique<MessageWriter>(
        call.body()["model"].text_or(call.service.model.name), length(prepared.request.prompt),
        guess_first_kind(prepared.prompt, asks_for_thinking));
    if (call.opened) writer->adopt(*call.opened);
    return writer;
  });
}

}  // namespace reprise::server
