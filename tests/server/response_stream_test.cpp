#include "server/protocol/response_stream.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <sstream>

#include "base/error.h"
#include "server/routes.h"
#include "server/service.h"

namespace reprise::server {
namespace {

const Json kEndless{{"prompt", "a"}, {"ignore_eos", true}};

class CapturedLog {
 public:
  CapturedLog() {
    spdlog::default_logger()->sinks().push_back(
        std::make_shared<spdlog::sinks::ostream_sink_mt>(lines_));
  }
  ~CapturedLog() { spdlog::default_logger()->sinks().pop_back(); }

  std::string text() const { return lines_.str(); }

 private:
  std::ostringstream lines_;
};

class ResponseStreamTest : public testing::Test, protected TinyService {
 protected:
  // The third event of a stream that waits behind an endless reply.
  Json event_in_queue(decltype(openai_chat) route, const char* body) {
    service.heartbeat = std::chrono::milliseconds(1);
    const auto endless = llama_completion(call(kEndless));
    std::vector<std::string> sent;
    route(call(Json::parse(body)))
        ->stream({.hung_up = [&] { return sent.size() == 3; },
                  .send =
                      [&](const std::string& events) {
                        sent.push_back(events);
                        return sent.size() < 3;
                      }});
    return Json::parse(sent.at(2).substr(sent.at(2).find('{')));
  }
};

TEST_F(ResponseStreamTest, AQueuedChatGetsEmptyDeltas) {
  const Json event =
      event_in_queue(openai_chat, R"({"messages": [{"role": "user", "content": "a"}]})");
  EXPECT_EQ(event["choices"][0]["delta"], Json::object());
  EXPECT_EQ(event["choices"][0]["finish_reason"], nullptr);
}

TEST_F(ResponseStreamTest, AQueuedCompletionGetsEmptyText) {
  EXPECT_EQ(event_in_queue(openai_completion, R"({"prompt": "a"})")["choices"][0]["text"], "");
  const Json event = event_in_queue(llama_completion, R"({"prompt": "a"})");
  EXPECT_EQ(event["content"], "");
  EXPECT_EQ(event["stop"], false);
}

TEST_F(ResponseStreamTest, AQueuedMessageOrResponseGetsEventsThatAddNothing) {
  const Json message =
      event_in_queue(anthropic_messages, R"({"messages": [{"role": "user", "content": "a"}]})");
  EXPECT_EQ(message["type"], "content_block_delta");
  EXPECT_EQ(message["delta"], (Json{{"type", "text_delta"}, {"text", ""}}));
  const Json thinking = event_in_queue(anthropic_messages, R"({"thinking": {"type": "adaptive"},
    "messages": [{"role": "user", "content": "a"}]})");
  EXPECT_EQ(thinking["delta"], (Json{{"type", "thinking_delta"}, {"thinking", ""}}));
  const Json response = event_in_queue(openai_responses, R"({"input": "a"})");
  EXPECT_EQ(response["type"], "response.in_progress");
  EXPECT_EQ(response["sequence_number"], 4);
}

TEST_F(ResponseStreamTest, StopsWaitingForAClientThatHungUp) {
  int checks = 0;
  const auto stream = llama_completion(call(kEndless));
  EXPECT_EQ(stream->collect({.hung_up = [&] { return ++checks == 3; }}), std::nullopt);
}

TEST_F(ResponseStreamTest, ClosingCountsAndLogsAnUnfinishedReplyOnce) {
  const CapturedLog log;
  const auto stream = llama_completion(call(kEndless));
  stream->stream(
      {.hung_up = [] { return false; }, .send = [](const std::string&) { return false; }});
  EXPECT_EQ(records.request_log.statistics().all.requests, 0);

  stream->close();
  stream->close();
  EXPECT_EQ(records.request_log.statistics().all.requests, 1);
  EXPECT_TRUE(records.active.all().empty());
  EXPECT_NE(log.text().find("/route was cut short after"), std::string::npos) << log.text();
}

TEST_F(ResponseStreamTest, LogsTheProgressOfALongPrompt) {
  service.heartbeat = {};
  const CapturedLog log;
  llama_completion(call({{"prompt", Tokens(1200, 400)}, {"n_predict", 1}}))
      ->collect({.hung_up = [] { return false; }});
  EXPECT_NE(log.text().find("/route is at 512 of 1,200 prompt tokens: 0 cached, 512 prefilled"),
            std::string::npos)
      << log.text();
}

TEST_F(ResponseStreamTest, RefusesRequestsPastTheLimitUntilOneLeaves) {
  std::vector<std::unique_ptr<ResponseStream>> open(OpenReply::kMostOpen);
  for (auto& stream : open) stream = llama_completion(call(kEndless));
  EXPECT_THROW(llama_completion(call(kEndless)), Error);
  open.pop_back();
  EXPECT_NO_THROW(llama_completion(call(kEndless)));
}

TEST_F(ResponseStreamTest, OneOfSeveralKeysGetsHalfTheQueue) {
  const auto submit = [&](std::uint64_t key) {
    RequestContext context = call(kEndless);
    context.key = Scope{.low = key};
    return llama_completion(context);
  };
  std::vector<std::unique_ptr<ResponseStream>> open(OpenReply::kMostOpen / 2);
  for (auto& stream : open) stream = submit(1);
  EXPECT_THROW(submit(1), Error);
  EXPECT_NO_THROW(submit(2));
}

}  // namespace
}  // namespace reprise::server
