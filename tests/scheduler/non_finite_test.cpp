// State that gives logits which are not numbers must not outlive the request that finds it.
#include "scheduler/stepper.h"
#include "support/temp_folder.h"

namespace reprise::scheduler {
namespace {

class NonFinite : public ::testing::TestWithParam<const char*> {
 protected:
  Stepper start() { return Stepper(GetParam(), exact_options(), 256 * kMiB, disk); }

  TempFolder folder;
  DiskOptions disk{folder.path, 256 * kMiB};
};

// Each save of state is corrupted in turn. If the next turn does not load the corrupt state, it
// still hits the cache.
TEST_P(NonFinite, StoredStateIsErasedAndPrefilledAgain) {
  int cold_turns = 0;
  for (int save = 0;; ++save) {
    std::filesystem::remove_all(folder.path);
    const Tokens chat = noise(100, 1);
    {
      Stepper server = start();
      llama_faults().poison = save;
      server.serve(ask(chat));
      server.stop();
      if (std::exchange(llama_faults().poison, -1) >= 0) break;
    }
    const Tokens next = chat + noise(40, 2);
    {
      Stepper server = start();
      const Answer& answer = server.serve(ask(next));
      if (answer.prefilled() == length(next)) ++cold_turns;
      expect_cold(GetParam(), next, answer);
      expect_cold(GetParam(), noise(30, 3), server.serve(ask(noise(30, 3))));
      server.stop();
    }
    Stepper server = start();
    const Answer& again = server.serve(ask(next));
    EXPECT_EQ(again.prefilled(), 1);
    expect_cold(GetParam(), next, again);
  }
  EXPECT_GT(cold_turns, 0);
}

TEST_P(NonFinite, AReplyGoesOnAndOtherChatsStayWarm) {
  Stepper server = start();
  const Tokens other = noise(100, 2);
  server.serve(ask(other));
  Answer& answer = server.submit(ask(noise(50, 1), 20));
  server.step_until([&] { return answer.tokens.size() == 5; });
  llama_faults() = {.nan_logits = 1};
  server.finish(answer);
  EXPECT_EQ(llama_faults().decoded_tokens, 1 + 50 + 19);
  expect_cold(GetParam(), noise(50, 1), answer);
  const Answer& resumed = server.serve(ask(other + noise(5, 3)));
  EXPECT_EQ(resumed.prefilled(), 5);
  expect_cold(GetParam(), other + noise(5, 3), resumed);
}

TEST_P(NonFinite, ARequestIsTriedOnlyOnceMore) {
  Stepper server = start();
  llama_faults().nan_logits = 3;
  EXPECT_TRUE(server.serve(ask(noise(50, 1))).error);
  EXPECT_EQ(std::exchange(llama_faults().nan_logits, 0), 1);
  server.rest();
  EXPECT_TRUE(folder.files(".entry").empty());
  EXPECT_EQ(server.serve(ask(noise(50, 1))).prefilled(), 50);
}

INSTANTIATE_TEST_SUITE_P(Kinds, NonFinite, ::testing::Values("hybrid", "recurrent", "attention"),
                         kind_name);

}  // namespace
}  // namespace reprise::scheduler
