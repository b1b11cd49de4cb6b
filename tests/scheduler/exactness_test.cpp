// Compares cached requests with uncached ones, on the real libllama. Each test asserts both the
// answer and how many tokens were prefilled or reused.
#include <random>

#include "scheduler/stepper.h"

namespace reprise::scheduler {
namespace {

class Exactness : public ::testing::TestWithParam<const char*> {
 protected:
  // Forks, hang-ups and concurrent requests at random. Returns the share of tokens reused.
  static double churn(Stepper& server, unsigned seed) {
    std::mt19937 random(seed);
    const auto pick = [&](int least, int most) {
      return least + static_cast<int>(random() % (most - least + 1));
    };
    std::vector<Tokens> seen{noise(500, seed)};
    std::vector<std::pair<Tokens, Answer*>> open;
    for (int turn = 0; turn < 12; ++turn) {
      const Tokens parent = seen[pick(0, static_cast<int>(seen.size()) - 1)];
      const Position kept =
          pick(0, 1) == 0 ? length(parent) : pick(length(parent) / 2, length(parent));
      const Tokens prompt = first(parent, kept) + noise(pick(0, 80), random());
      Answer& answer = server.submit(ask(prompt, pick(1, 12)));
      for (int steps = pick(0, 14); steps > 0; --steps) server.step();
      if (pick(0, 3) == 0) {
        answer.output->cancel();
      } else {
        open.emplace_back(prompt, &answer);
      }
      seen.push_back(prompt + answer.tokens);
    }
    double reused = 0;
    double sent = 0;
    for (const auto& [prompt, answer] : open) {
      expect_cold(GetParam(), prompt, server.finish(*answer));
      reused += answer->finished->usage.reused;
      sent += length(prompt);
    }
    EXPECT_EQ(llama_faults().split_decodes, 0);
    return reused / sent;
  }
};

TEST_P(Exactness, RandomForksAndCancels) {
  Stepper server(GetParam(), exact_options(3));
  EXPECT_GT(churn(server, 1), 0.6);
}

TEST_P(Exactness, WithFewCellsAndEvictions) {
  const StateShape shape = Stepper(GetParam()).scheduler.engine().shape();
  const std::size_t budget = (7 * shape.checkpoint_bytes_at(700) / 2) + shape.span_bytes(400);
  Stepper server(GetParam(), exact_options(2, 1024), budget);
  EXPECT_GT(churn(server, 2), 0.3);
  EXPECT_LE(server.scheduler.controller().tree().bytes(), budget);
}

TEST_P(Exactness, WithWholeStates) {
  engine::EngineOptions options = exact_options(2);
  options.whole_states = true;
  Stepper server(GetParam(), options);
  EXPECT_GT(churn(server, 3), 0.4);
}

TEST_P(Exactness, AnEarlierQuestionGetsItsFirstAnswerAgain) {
  Stepper server(GetParam(), exact_options(1));
  const Tokens question = noise(300, 1);
  const Answer& original = server.serve(ask(question, 5));
  Tokens chat = question + original.tokens;
  for (unsigned turn = 0; turn < 3; ++turn) {
    chat = chat + noise(150, 10 + turn);
    const Answer& answer = server.serve(ask(chat, 5));
    EXPECT_EQ(answer.prefilled(), 151);  // the last sampled token was never run
    chat = chat + answer.tokens;
  }
  const Answer& again = server.serve(ask(question, 5));
  EXPECT_EQ(again.prefilled(), 1);
  EXPECT_LT(gap(again, original), kOtherCuts);
}

TEST_P(Exactness, EveryFailedCallIsOnlyAMiss) {
  const Tokens chat = noise(60, 1);
  const Tokens longer = chat + noise(30, 2);
  for (int LlamaFaults::* call : {&LlamaFaults::decode, &LlamaFaults::save, &LlamaFaults::load}) {
    for (int failing = 0;; ++failing) {
      llama_faults() = {};
      Stepper server(GetParam(), exact_options(1, 256));
      llama_faults().*call = failing;
      server.serve(ask(chat));
      server.serve(ask(noise(5, 3)));
      const Answer& answer = server.serve(ask(longer));
      expect_cold(GetParam(), longer, answer);
      if (llama_faults().*call < 0) continue;
      EXPECT_GT(failing, 0);
      EXPECT_EQ(answer.prefilled(), 30);  // no call failed in this pass
      break;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, Exactness, every_kind(), kind_name);
INSTANTIATE_TEST_SUITE_P(Layouts, Exactness, every_layout(), kind_name);

}  // namespace
}  // namespace reprise::scheduler
