// The route /v1/responses, and its replies. responses_request.cpp parses the request.
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ctime>
#include <format>
#include <optional>
#include <utility>

#include "chat/prompt/prompt_builder.h"
#include "server/fields/conversations.h"
#include "server/openai/reply_tokens.h"
#include "server/openai/response_item.h"
#include "server/openai/stored_responses.h"
#include "server/protocol/block_writer.h"
#include "server/protocol/chat_stream.h"
#include "server/protocol/reply_json.h"
#include "server/protocol/telemetry.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

const char* response_status(bool is_limited) {
  return is_limited ? "incomplete" : "completed";
}

// Returns a response with no output yet. It echoes the request's fields that clients require.
Json empty_response(const Service& service, const Field& body) {
  const auto given = [&](const char* name, const Json& fallback) {
    return body[name] ? body[name].json() : fallback;
  };
  return {{"id", random_id("resp_")},
          {"object", "response"},
          {"created_at", std::time(nullptr)},
          {"model", body["model"].text_or(service.model.name)},
          {"status", "in_progress"},
          {"error", nullptr},
          {"incomplete_details", nullptr},
          {"output", Json::array()},
          {"usage", nullptr},
          {"store", body["store"].flag_or(true)},
          {"previous_response_id", given("previous_response_id", nullptr)},
          {"metadata", given("metadata", Json::object())},
          {"parallel_tool_calls", given("parallel_tool_calls", true)},
          {"tool_choice", given("tool_choice", "auto")},
          {"tools", given("tools", Json::array())}};
}

bool asks_for_summary(const Field& body) {
  return body["reasoning"].first_of({"summary", "generate_summary"}).text_or("none") != "none";
}

// The Responses API asks for logprobs with `include` or `top_logprobs`. This translates that into
// the field `logprobs`, which the common request parser understands.
RequestContext with_logprobs_field(RequestContext call) {
  const Field body = call.body();
  bool asks = body["top_logprobs"] && body["top_logprobs"].integer(0) > 0;
  for (const Field& name : body["include"].items())
    asks = asks || name.text() == "message.output_text.logprobs";
  if (!asks) return call;
  Json changed = body.json();
  changed["logprobs"] = true;
  call.document = std::make_shared<const Json>(std::move(changed));
  return call;
}

// Formats one reply for the Responses API, and stores it for later requests to refer to.
class ResponseWriter : public BlockWriter {
 public:
  // A writer made by this constructor alone can only report an error.
  explicit ResponseWriter(const RequestContext& call, Position prompt_size = 0)
      : call_(call),
        response_(empty_response(call.service, call.body())),
        telemetry_(call.body(), prompt_size) {
    if (!call.opened) return;
    response_["id"] = call.opened->id;
    sent_ = call.opened->events;
  }

  ResponseWriter(const RequestContext& call, DeclaredTools declared, const PreparedChat& chat)
      : ResponseWriter(call, length(chat.request.prompt)) {
    declared_ = std::move(declared);
    conversation_ = chat.request.conversation;
    summarizes_ = asks_for_summary(call.body());
    if (chat.request.top_logprobs) tokens_.emplace(call.service.vocabulary);
  }

  // Stores a response that was cut short, because a client that stops a stream still refers to its
  // items in the next request. A finished response has been stored already.
  void close() override {
    try {
      if (items_.empty() || !response_["output"].empty()) return;
      if (response_["status"] == "in_progress") response_["status"] = "cancelled";
      add_output(/*is_limited=*/true);
      store();
    } catch (const std::exception& error) {
      spdlog::warn("request {}: its response was not stored: {}", call_.id, error.what());
    }
  }

  std::string events(const Output& output) override {
    extras_ = telemetry_.of(output);
    if (tokens_) tokens_->add(output.choices);
    return BlockWriter::events(output);
  }

  Json document(const Output& output, const ReplyOutcome& finished) override {
    if (tokens_) tokens_->add(output.choices);
    return BlockWriter::document(output, finished);
  }

  // Reports an error with two events. OpenAI's SDKs raise an exception on the `error` member of the
  // first, and Codex looks only at the second.
  std::string error_events(const Failure& failure) override {
    const char* code = failure.overflow ? "context_length_exceeded" : "server_error";
    const Json error{{"code", code}, {"message", failure.message}};
    Json first{{"type", "error"}, {"param", nullptr}, {"error", error}};
    first.update(error);
    const std::string events = begin({});
    response_.update({{"status", "failed"}, {"error", error}});
    return events + serialize({first, response_event("failed")});
  }

 private:
  std::string start_events(const scheduler::Usage& /*usage*/) override {
    if (call_.opened) return heartbeat_events();
    return serialize({response_event("created"), response_event("in_progress")});
  }

  std::string open_events() override {
    items_.emplace_back(blocks().back(), items_.size(), declared_, summarizes_);
    return serialize(items_.back().open_events());
  }

  std::string delta_events(const std::string& text) override {
    const ContentBlock::Kind kind = blocks().back().kind;
    std::vector<Choice> choices;
    if (tokens_ && kind != ContentBlock::Kind::kCall) choices = tokens_->take(text);
    if (kind != ContentBlock::Kind::kText) choices.clear();
    return serialize(
        items_.back().delta_events(text, probabilities(choices, call_.service.vocabulary)));
  }

  std::string close_events(bool is_limited) override {
    return serialize(items_.back().close_events(blocks().back().text, response_status(is_limited)));
  }

  std::string end_events(const ReplyOutcome& finished) override {
    whole_document(finished);
    extras_ = {{"timings", timings(finished.usage)}};
    return serialize({response_event(response_status(reached_limit(finished.ending)))});
  }

  std::string heartbeat_events() override { return serialize({response_event("in_progress")}); }

  Json whole_document(const ReplyOutcome& finished) override {
    const bool is_limited = reached_limit(finished.ending);
    add_output(is_limited);
    response_["status"] = response_status(is_limited);
    if (is_limited) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = usage_json(finished.usage);
    response_.update(timings_and_cache(finished));
    store();
    return response_;
  }

  void add_output(bool is_limited) {
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const char* status = response_status(is_limited && i + 1 == items_.size());
      response_["output"].push_back(items_[i].to_json(blocks()[i].text, status));
    }
  }

  void store() {
    if (response_["store"] == false || store_response(call_, conversation_, response_)) return;
    response_["store"] = false;
    spdlog::warn("request {}: its response is too large to store", call_.id);
  }

  Json usage_json(const scheduler::Usage& usage) const {
    int reasoning = 0;
    for (const ContentBlock& block : blocks()) {
      if (block.kind != ContentBlock::Kind::kReasoning) continue;
      reasoning += length(call_.service.vocabulary.tokenize(block.text, {}));
    }
    const Position prompt = usage.reused + usage.prefilled;
    return {{"input_tokens", prompt},
            {"input_tokens_details",
             {{"cached_tokens", usage.reused}, {"cache_write_tokens", usage.prefilled}}},
            {"output_tokens", usage.generated},
            {"output_tokens_details", {{"reasoning_tokens", std::min(reasoning, usage.generated)}}},
            {"total_tokens", prompt + usage.generated}};
  }

  Json response_event(const char* what) const {
    return {{"type", std::format("response.{}", what)}, {"response", response_}};
  }

  // Numbers and formats `events`, and adds `extras_` to the last one.
  std::string serialize(std::vector<Json> events) {
    std::string text;
    for (Json& event : events) {
      event["sequence_number"] = sent_++;
      if (event["type"] != "response.created" && &event == &events.back()) event.update(extras_);
      text += to_named_event(event);
    }
    return text;
  }

  RequestContext call_;
  DeclaredTools declared_;
  Json response_;
  Telemetry telemetry_;
  Json extras_ = Json::object();     // timings and progress, to add to events
  std::vector<ResponseItem> items_;  // one for each content block
  Key conversation_;
  bool summarizes_ = false;
  std::optional<ReplyTokens> tokens_;  // if logprobs were asked for
  int sent_ = 0;
};

}  // namespace

std::unique_ptr<ResponseStream> openai_responses(const RequestContext& call) {
  const RequestContext whole = with_logprobs_field(with_stored_items(call));
  DeclaredTools declared;
  try {
    return stream_chat(whole, parse_responses(whole.body(), declared),
                       [&](const PreparedChat& chat) {
                         return std::make_unique<ResponseWriter>(whole, std::move(declared), chat);
                       });
  } catch (const Error& error) {
    // As OpenAI does, report the overflow of a streamed request inside the stream. Codex takes
    // status 400 for a malformed request, and then does not compact its history.
    if (!error.overflow() || !call.body()["stream"].flag_or(false)) throw;
    throw StreamedError(error, ResponseWriter(call).error_events(to_failure(error)));
  }
}

}  // namespace reprise::server
