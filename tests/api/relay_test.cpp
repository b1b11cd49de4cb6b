#include "api/relay.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "api/routes.h"
#include "api/service.h"
#include "base/error.h"

namespace reprise::api {
namespace {

const Json kEndless{{"prompt", "a"}, {"ignore_eos", true}};

class RelayTest : public testing::Test, protected TinyService {
 protected:
  // The third event of a stream that waits behind an endless reply.
  Json event_in_queue(decltype(openai_chat) route, const char* body) {
    service.heartbeat = std::chrono::milliseconds(1);
    const auto endless = llama_completion(service, Field(kEndless));
    std::vector<std::string> sent;
    route(service, Field(Json::parse(body)))
        ->stream({.hung_up = [&] { return sent.size() == 3; },
                  .send =
                      [&](const std::string& events) {
                        sent.push_back(events);
                        return sent.size() < 3;
                      }});
    return Json::parse(sent.at(2).substr(sent.at(2).find('{')));
  }
};

TEST_F(RelayTest, AQueuedChatGetsEmptyDeltas) {
  const Json event =
      event_in_queue(openai_chat, R"({"messages": [{"role": "user", "content": "a"}]})");
  EXPECT_EQ(event["choices"][0]["delta"], Json::object());
  EXPECT_EQ(event["choices"][0]["finish_reason"], nullptr);
}

TEST_F(RelayTest, AQueuedCompletionGetsEmptyText) {
  EXPECT_EQ(event_in_queue(openai_completion, R"({"prompt": "a"})")["choices"][0]["text"], "");
  const Json event = event_in_queue(llama_completion, R"({"prompt": "a"})");
  EXPECT_EQ(event["content"], "");
  EXPECT_EQ(event["stop"], false);
}

TEST_F(RelayTest, AQueuedMessageOrResponseGetsEventsThatAddNothing) {
  const Json message =
      event_in_queue(anthropic_messages, R"({"messages": [{"role": "user", "content": "a"}]})");
  EXPECT_EQ(message["type"], "message_delta");
  EXPECT_EQ(message["delta"]["stop_reason"], nullptr);
  const Json response = event_in_queue(openai_responses, R"({"input": "a"})");
  EXPECT_EQ(response["type"], "response.in_progress");
  EXPECT_EQ(response["sequence_number"], 4);
}

TEST_F(RelayTest, StopsWaitingForAClientThatHungUp) {
  int checks = 0;
  const auto relay = llama_completion(service, Field(kEndless));
  EXPECT_EQ(relay->collect({.hung_up = [&] { return ++checks == 3; }}), std::nullopt);
  EXPECT_TRUE(relay->summary().ends_with("cut short"));
}

TEST_F(RelayTest, RefusesRequestsPastTheLimitUntilOneLeaves) {
  std::vector<std::unique_ptr<Relay>> open(Relay::kMostOpen);
  for (auto& relay : open) relay = llama_completion(service, Field(kEndless));
  EXPECT_THROW(llama_completion(service, Field(kEndless)), Error);
  open.pop_back();
  EXPECT_NO_THROW(llama_completion(service, Field(kEndless)));
}

}  // namespace
}  // namespace reprise::api
