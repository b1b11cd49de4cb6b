// OpenAI's /v1/responses.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>
#include <format>
#include <utility>

#include "chat/prompt/prompt_builder.h"
#include "server/fields/conversations.h"
#include "server/openai/responses_item.h"
#include "server/protocol/block_writer.h"
#include "server/protocol/chat_stream.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

const char* response_status(bool cut_short) {
  return cut_short ? "incomplete" : "completed";
}

// A response that has not begun. It repeats the fields of the request that clients require of it.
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
          {"store", false},
          {"parallel_tool_calls", given("parallel_tool_calls", true)},
          {"tool_choice", given("tool_choice", "auto")},
          {"tools", given("tools", Json::array())}};
}

class ResponseWriter : public BlockWriter {
 public:
  ResponseWriter(const Service& service, const Field& body, DeclaredTools declared,
                 Position prompt_size = 0)
      : vocabulary_(service.vocabulary),
        declared_(std::move(declared)),
        response_(empty_response(service, body)),
        telemetry_(body, prompt_size) {}

  std::string events(const Output& output) override {
    extras_ = telemetry_.of(output);
    return BlockWriter::events(output);
  }

  // OpenAI's clients raise on the `error` member of the first event. Codex reads the second.
  std::string error_events(const Failure& failure) override {
    const char* code = failure.overflow ? "context_length_exceeded" : "server_error";
    const Json error{{"code", code}, {"message", failure.message}};
    Json first{{"type", "error"}, {"param", nullptr}, {"error", error}};
    first.update(error);
    const std::string events = begin({});
    response_.update({{"status", "failed"}, {"error", error}});
    return events + write({first, about_response("failed")});
  }

 private:
  std::string started(const scheduler::Usage& /*usage*/) override {
    return write({about_response("created"), about_response("in_progress")});
  }

  std::string opened() override {
    items_.emplace_back(blocks().back(), items_.size(), declared_);
    return write(items_.back().opened());
  }

  std::string extended(const std::string& text) override {
    return write(items_.back().extended(text));
  }

  std::string closed(bool cut_short) override {
    return write(items_.back().closed(blocks().back().text, response_status(cut_short)));
  }

  std::string ended(const Outcome& finished) override {
    whole(finished);
    extras_ = {{"timings", timings(finished.usage)}};
    return write({about_response(response_status(is_cut_short(finished.ending)))});
  }

  std::string idled() override { return write({about_response("in_progress")}); }

  Json whole(const Outcome& finished) override {
    const bool cut_short = is_cut_short(finished.ending);
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const char* status = response_status(cut_short && i + 1 == items_.size());
      response_["output"].push_back(items_[i].to_json(blocks()[i].text, status));
    }
    response_["status"] = response_status(cut_short);
    if (cut_short) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = counts(finished.usage);
    response_.update(accounts(finished));
    return response_;
  }

  Json counts(const scheduler::Usage& usage) const {
    int reasoning = 0;
    for (const Block& block : blocks()) {
      if (block.kind != Block::Kind::kReasoning) continue;
      reasoning += length(vocabulary_.tokenize(block.text, {}));
    }
    const Position prompt = usage.reused + usage.read;
    return {{"input_tokens", prompt},
            {"input_tokens_details", {{"cached_tokens", usage.reused}}},
            {"output_tokens", usage.generated},
            {"output_tokens_details", {{"reasoning_tokens", std::min(reasoning, usage.generated)}}},
            {"total_tokens", prompt + usage.generated}};
  }

  Json about_response(const char* what) const {
    return {{"type", std::format("response.{}", what)}, {"response", response_}};
  }

  std::string write(std::vector<Json> events) {
    std::string text;
    for (Json& event : events) {
      event["sequence_number"] = sent_++;
      if (event["type"] != "response.created" && &event == &events.back()) event.update(extras_);
      text += to_named_event(event);
    }
    return text;
  }

  const engine::Vocabulary& vocabulary_;
  DeclaredTools declared_;
  Json response_;
  Telemetry telemetry_;
  Json extras_ = Json::object();     // for the events that are being written
  std::vector<ResponseItem> items_;  // one for each block
  int sent_ = 0;
};

}  // namespace

std::unique_ptr<ResponseStream> openai_responses(const RequestContext& call) {
  DeclaredTools declared;
  try {
    return stream_chat(call, read_responses(call.body(), declared), [&](const PreparedChat& chat) {
      return std::make_unique<ResponseWriter>(call.service, call.body(), std::move(declared),
                                              length(chat.request.prompt));
    });
  } catch (const Error& error) {
    // As OpenAI does. Codex takes a 400 for a bad request, and does not compact.
    if (!error.overflow() || !call.body()["stream"].flag_or(false)) throw;
    throw StreamedError(
        error, ResponseWriter(call.service, call.body(), {}).error_events(to_failure(error)));
  }
}

}  // namespace reprise::server
