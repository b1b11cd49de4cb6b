// Random conversations through the real scheduler, cache controller and engine, checked against
// trivial models. The seeds are fixed, so a failure repeats.
#include <random>

#include "scheduler/stepper.h"

namespace reprise::scheduler {
namespace {

// Makes prompts that continue, repeat or fork from earlier ones.
class RandomChats {
 public:
  explicit RandomChats(unsigned seed) : random_(seed) {}

  int pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }
  // It picks from few seeds, so that different prompts also share tokens by chance.
  Tokens some_tokens(int most) {
    const int count = pick(1, most);
    return noise(count, pick(0, 5));
  }

  // The first prompt is a little longer than a span, so that later ones fork in and after that.
  Tokens next_prompt() {
    if (paths.empty()) return noise(kSpanTokens + 20, 0);
    if (pick(0, 7) == 0) return some_tokens(100);
    const Tokens& parent = paths[pick(0, static_cast<int>(paths.size()) - 1)];
    const Tokens head = pick(0, 1) == 0 ? parent : first(parent, pick(1, length(parent)));
    return pick(0, 5) == 0 ? head : head + some_tokens(40);
  }

  // Serves the prompt, and remembers the tokens that have reached the sequence.
  const Answer& serve(Stepper& server, const Tokens& prompt) {
    const Answer& answer = server.serve(ask(prompt, pick(1, 4)));
    paths.push_back(prompt + first(answer.tokens, length(answer.tokens) - 1));
    return answer;
  }

  std::vector<Tokens> paths;

 private:
  std::mt19937 random_;
};

// The checkpoints that RAM has on the path of `tokens`, by position.
std::map<Position, cache::BlockId> checkpoints_on(Stepper& server, TokenView tokens) {
  std::map<Position, cache::BlockId> found;
  for (const auto& [node, to] : server.scheduler.controller().tree().radix().match(tokens, {})) {
    for (const auto& [position, checkpoint] : node->checkpoints) {
      if (position <= to) found[position] = checkpoint.id;
    }
  }
  return found;
}

class CacheProperty : public ::testing::TestWithParam<const char*> {};

TEST_P(CacheProperty, WithRoomForAllItResumesWhereATrivialModelDoes) {
  RandomChats chats(1);
  Stepper server(GetParam(), exact_options(2));
  const bool needs_checkpoints = server.scheduler.engine().shape().has_checkpoints();
  std::vector<Tokens> checkpoints;  // the tokens before every checkpoint that was ever saved
  for (int turn = 0; turn < 20; ++turn) {
    const Tokens prompt = chats.next_prompt();
    Position best = 0;
    for (const Tokens& path : needs_checkpoints ? checkpoints : chats.paths) {
      const Position shared = std::min(common_prefix(path, prompt), length(prompt) - 1);
      if (!needs_checkpoints || shared == length(path)) best = std::max(best, shared);
    }
    const Answer& answer = chats.serve(server, prompt);
    ASSERT_EQ(answer.prefilled(), length(prompt) - best) << turn;
    if (turn == 19) expect_cold(GetParam(), prompt, answer);
    for (const auto& [position, id] : checkpoints_on(server, chats.paths.back()))
      checkpoints.push_back(first(chats.paths.back(), position));
  }
}

// Does one of the things that can happen to the cache between two requests.
void disturb(Stepper& server, RandomChats& chats) {
  CacheController& controller = server.scheduler.controller();
  const Tokens& path = chats.paths.back();
  const int event = chats.pick(0, 4);
  if (event == 0) controller.vacate(chats.pick(0, 1), {});
  if (event == 1) server.rest();  // which copies finished spans to RAM
  if (event == 2) {               // RAM loses a span, and all that depends on it
    const cache::Path spans = controller.tree().radix().match(path, {});
    controller.tree().forget(spans.back().node->id);
  }
  if (const auto checkpoints = checkpoints_on(server, path); event == 3 && !checkpoints.empty())
    controller.tree().forget(checkpoints.rbegin()->second);
  server.step();
}

TEST_P(CacheProperty, UnderEvictionsAndLossesItStaysRightAndWithinBudget) {
  RandomChats chats(2);
  Stepper roomy(GetParam(), exact_options(1));  // the test above checks this one against cold
  const StateShape shape = roomy.scheduler.engine().shape();
  const std::size_t budget = (9 * shape.checkpoint_bytes / 2) + shape.span_bytes(1300);
  Stepper server(GetParam(), exact_options(2), budget);
  CacheController& controller = server.scheduler.controller();
  Position reused = 0;
  Position sent = 0;
  for (int turn = 0; turn < 20; ++turn) {
    const Tokens prompt = chats.next_prompt();
    const Answer& answer = chats.serve(server, prompt);
    ASSERT_LT(gap(answer, roomy.serve(ask(chats.paths.back()))), kOtherCuts) << turn;
    reused += length(prompt) - answer.prefilled();
    sent += length(prompt);
    disturb(server, chats);
    ASSERT_LE(controller.ram().bytes(), controller.tree().bytes()) << turn;
    ASSERT_LE(controller.tree().bytes(), budget) << turn;
  }
  EXPECT_GT(reused, sent / 2);
  EXPECT_EQ(controller.faults(), 0);

  server.scheduler.clear();  // nothing may leak
  EXPECT_EQ(controller.tree().bytes(), 0);
  EXPECT_EQ(controller.ram().bytes(), 0);
}

INSTANTIATE_TEST_SUITE_P(Kinds, CacheProperty,
                         ::testing::Values("hybrid", "recurrent", "attention"), kind_name);

TEST(CheckpointGaps, NoneExceedsTheGridStepOrTwiceTheMean) {
  const std::size_t one = Stepper("recurrent").scheduler.engine().shape().checkpoint_bytes;
  for (const unsigned room : {3, 8}) {
    RandomChats chats(room);
    Stepper server("recurrent", exact_options(1), (room * one) + (one / 2));
    Tokens path;
    for (int turn = 0; turn < 20; ++turn) {
      chats.serve(server, path + chats.some_tokens(chats.pick(0, 4) == 0 ? 600 : 60));
      path = chats.paths.back();

      const auto kept = checkpoints_on(server, path);
      ASSERT_TRUE(kept.contains(length(path))) << turn;
      const double bound = std::max<double>(server.scheduler.controller().grid(),
                                            2.0 * length(path) / static_cast<double>(kept.size()));
      for (Position previous = 0; const auto& [position, id] : kept)
        ASSERT_LE(position - std::exchange(previous, position), bound) << turn;
    }
    EXPECT_EQ(checkpoints_on(server, path).size(), room);  // so checkpoints were thinned out
  }
}

}  // namespace
}  // namespace reprise::scheduler
