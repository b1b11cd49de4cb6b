// The parts of `reprise bench` that need no server.
#include <gmock/gmock.h>

#include <set>

#include "base/error.h"
#include "cli/bench/bench_results.h"
#include "cli/bench/chat_generator.h"
#include "cli/bench/model_match.h"
#include "cli/bench/run_size.h"
#include "cli/values.h"

namespace reprise::cli::bench {
namespace {

struct StreamClock : Clock {
  double now() const override { return seconds; }
  double seconds = 0;
};

TEST(Bench, AnAddressMayBeWrittenAsClientsTakeIt) {
  for (const char* url : {"localhost:1", "http://localhost:1/", "http://u:secret@localhost:1/v1/",
                          "http://localhost:1/v1/chat/completions"}) {
    EXPECT_EQ(ApiClient(url, "").address(), "http://localhost:1") << url;
  }
  EXPECT_EQ(ApiClient("https://[::1]/llm/v1", "").address(), "https://[::1]/llm");
  for (const char* url : {"", "ftp://localhost", "http://", "localhost:port"})
    EXPECT_THROW(ApiClient(url, ""), Error) << url;
}

TEST(Bench, TheFirstTokenIsTheFirstText) {
  StreamClock clock;
  ReplyTimer timer(clock);
  for (const char* event :
       {R"({"choices": [{"delta": {"role": "assistant", "content": ""}}]})",
        R"({"choices": [{"delta": {"reasoning": "\n"}}], "usage": null})",
        R"({"choices": [{"delta": {"content": "a"}, "finish_reason": null}]})",
        R"({"choices": [{"delta": {}, "finish_reason": "length"}]})",
        R"({"choices": [], "usage": {"prompt_tokens": 90, "completion_tokens": 5,
                                     "prompt_tokens_details": {"cached_tokens": 70}}})"}) {
    clock.seconds += 1;
    timer.take(Json::parse(event));
    EXPECT_EQ(timer.failure().empty(), clock.seconds >= 4);
  }
  const RequestTiming timing = timer.finish();
  EXPECT_EQ(timing.first_token_seconds, 2);
  EXPECT_EQ(timing.decode_seconds, 2);
  EXPECT_EQ(timing.generated, 5);
  EXPECT_EQ(timing.prefilled, 20);
}

TEST(Bench, StoppingEarlyGainsNothing) {
  const RequestTiming whole{
      .generated = 41, .first_token_seconds = 1, .decode_seconds = 4, .seconds = 5};
  const RequestTiming early{
      .generated = 11, .first_token_seconds = 1, .decode_seconds = 1, .seconds = 2};
  for (const std::size_t server : {0, 1}) {
    const ServerTotals sums =
        sum_up({{whole, early}, {early, whole}, {whole, early}}, server).value();
    EXPECT_DOUBLE_EQ(sums.seconds, 6);
    EXPECT_EQ(sums.decode_speed, 10);
    EXPECT_EQ(sums.prefilled, std::nullopt);
  }
  EXPECT_FALSE(sum_up({{whole}}, 1));
}

TEST(Bench, ThePlanGrowsWithSpeedAsFarAsTheContext) {
  const RunSize slow = size_run({1.0 / 50, 1.0 / 10}, 180, 32768);
  const RunSize fast = size_run({1.0 / 500, 1.0 / 100}, 180, 32768);
  EXPECT_NEAR(fast.conversation, 10 * slow.conversation, 10);
  EXPECT_NEAR(fast.reply, 10 * slow.reply, 10);
  const RunSize fastest = size_run({}, 180, kLeastContext);
  EXPECT_LT(fastest.conversation + fastest.reply, kLeastContext);
  EXPECT_GT(size_run({100, 100}, 1, kLeastContext).reply, 1);
}

TEST(Bench, ItsTextNeitherRepeatsNorComesAgain) {
  const std::string text = text_at(ChatGenerator().open(20'000).messages, "/0/content");
  const std::vector<std::string> words = split(text, ' ');
  std::set<std::string> runs;
  for (std::size_t i = 3; i < words.size(); ++i)
    runs.insert(words[i - 3] + words[i - 2] + words[i - 1] + words[i]);
  EXPECT_GT(runs.size(), words.size() * 99 / 100);
  EXPECT_NE(words.front(), ChatGenerator().open(0).id);
}

TEST(Bench, OneModelUnderEachServersNameIsNoDifference) {
  const ModelDescription ours{.name = "coder",
                              .file = "Qwen_Qwen3-8B-UD-Q4_K_M.gguf",
                              .parameters = 8.19e9,
                              .weight_bytes = 5e9,
                              .probe_tokens = 1000};
  const auto against = [&](const ModelDescription& theirs) {
    return model_difference(ours, theirs);
  };
  EXPECT_EQ(against({.name = "qwen3:8b", .quantisation = "Q4_K_M", .parameters = 8.2e9}), "");
  EXPECT_EQ(against({.name = "qwen/qwen3-8b", .probe_tokens = 1004}), "");
  EXPECT_EQ(against({.name = "sha256-1234", .weight_bytes = 5e9}), "");

  using ::testing::HasSubstr;
  EXPECT_THAT(against({.name = "qwen3:14b", .parameters = 14.8e9}), HasSubstr("8.19 and 14.8"));
  EXPECT_THAT(against({.name = "qwen3:8b-q8_0"}), HasSubstr("Q4_K_M and q8_0"));
  EXPECT_THAT(against({.name = "llama3.1:8b"}), HasSubstr("named coder and llama3.1:8b"));
  EXPECT_THAT(against({.name = "coder", .weight_bytes = 6e9}), HasSubstr("6,000,000,000 bytes"));
  EXPECT_THAT(against({.name = "coder", .probe_tokens = 1100}), HasSubstr("1,000 and 1,100"));
}

}  // namespace
}  // namespace reprise::cli::bench
