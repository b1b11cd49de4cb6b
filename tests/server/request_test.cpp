#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "base/error.h"
#include "server/fields/request_fields.h"
#include "server/fields/sampling_fields.h"
#include "server/service.h"

namespace reprise::server {
namespace {

class RequestTest : public testing::Test, protected TinyService {
 protected:
  scheduler::Request read(const char* body) { return parse_request(call(Json::parse(body))); }
};

TEST_F(RequestTest, AbsentAndNullFieldsTakeTheServersDefaults) {
  service.sampling.top_k = 7;
  service.sampling.seed = 3;
  service.max_tokens = 9;
  const scheduler::Request request = read(R"({"top_k": null, "max_tokens": -1, "stop": null})");
  EXPECT_EQ(to_json(request.sampling), to_json(service.sampling));
  EXPECT_EQ(request.max_tokens, 9);
  EXPECT_EQ(read(R"({"seed": -1})").sampling.seed, std::nullopt);
}

TEST_F(RequestTest, TakesEachSpellingOfAField) {
  EXPECT_EQ(read(R"({"max_completion_tokens": 5.0})").max_tokens, 5);
  EXPECT_EQ(read(R"({"n_predict": 0, "max_tokens": 5})").max_tokens, 0);
  EXPECT_EQ(read(R"({"stop": "a"})").stops, read(R"({"stop": ["", "a"]})").stops);
  EXPECT_EQ(read(R"({"samplers": "kt"})").sampling.samplers,
            (std::vector<std::string>{"top_k", "temperature"}));
  EXPECT_EQ(read(R"({"samplers": ["top-k", "nucleus", "typical", "temp"]})").sampling.samplers,
            read(R"({"samplers": "kpyt"})").sampling.samplers);
  EXPECT_EQ(read(R"({"seed": 4294967301})").sampling.seed, 5U);
  EXPECT_EQ(read(R"({"logprobs": true})").top_logprobs, 0);
  EXPECT_EQ(read(R"({"logprobs": 2})").top_logprobs, 2);
  EXPECT_EQ(read(R"({"n_probs": 0, "logprobs": false})").top_logprobs, std::nullopt);
}

TEST_F(RequestTest, TakesEveryFormOfLogitBias) {
  const Token word = model.vocabulary().tokenize("a", {}).at(0);
  for (const char* body : {R"({"logit_bias": [[400, 1.5], ["a", false]]})",
                           R"({"logit_bias": {"400": 1.5, "a": false}})"}) {
    const std::vector<LogitBias> biases = read(body).sampling.logit_bias;
    ASSERT_EQ(biases.size(), 2);
    EXPECT_EQ(std::pair(biases[0].token, biases[0].bias), std::pair(400, 1.5F));
    EXPECT_EQ(std::pair(biases[1].token, biases[1].bias), std::pair(word, -INFINITY));
  }
}

TEST(ParseJson, LimitsNestingButNotBracketsInStrings) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_NO_THROW(parse_json(nested(100), "body"));
  EXPECT_THROW(parse_json(nested(101), "body"), Error);
  EXPECT_NO_THROW(parse_json(R"(["\\", "\")" + nested(101) + "\"]", "body"));
}

}  // namespace
}  // namespace reprise::server
