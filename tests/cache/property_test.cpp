#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "cache/simulated.h"

namespace reprise::cache {
namespace {

int pick(int least, int most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

StateShape any_shape() {
  return *rc::gen::element(kHybrid, kRecurrent, kAttention);
}

Tokens some_tokens(int most) {
  return noise(pick(1, most), pick(0, 5));  // few seeds, so that paths meet by chance too
}

// Continues, repeats or forks an earlier conversation, or starts one.
Tokens next_prompt(const std::vector<Tokens>& seen) {
  if (seen.empty() || pick(0, 7) == 0) return some_tokens(3000);
  const Tokens& parent = seen[pick(0, static_cast<int>(seen.size()) - 1)];
  const Tokens head = pick(0, 1) == 0 ? parent : first(parent, pick(1, length(parent)));
  return pick(0, 5) == 0 ? head : head + some_tokens(1500);
}

TEST(TreeProperty, WithRoomForAllItResumesWhereATrivialModelDoes) {
  EXPECT_TRUE(rc::check([] {
    const int sequences = pick(1, 3);
    SimulatedServer server(any_shape(), 1000 * kGiB, sequences);
    std::vector<Tokens> seen;
    std::vector<Tokens> checkpoints;  // every one ever taken
    for (int turn = 0; turn < 15; ++turn) {
      const Tokens prompt = next_prompt(seen);
      Position best = 0;
      for (const Tokens& path : server.shape.has_checkpoints() ? checkpoints : seen) {
        const Position shared = std::min(common_prefix(path, prompt), length(prompt) - 1);
        if (!server.shape.has_checkpoints() || shared == length(path))
          best = std::max(best, shared);
      }
      const Tokens reply = some_tokens(100);
      RC_ASSERT(server.serve(prompt, reply, {}, pick(0, sequences - 1)) == best);
      seen.push_back(prompt + reply);
      for (const Position at : server.checkpoints_on(seen.back())) {
        checkpoints.push_back(first(seen.back(), at));
      }
    }
  }));
}

TEST(TreeProperty, UnderEvictionsAndLossesItStaysRightAndWithinBudget) {
  EXPECT_TRUE(rc::check([] {
    const int sequences = pick(1, 3);
    SimulatedServer server(any_shape(), pick(0, 40) * kGiB / 16, sequences);
    std::vector<Tokens> seen;
    for (int turn = 0; turn < 40; ++turn) {
      const Tokens prompt = next_prompt(seen);
      const Tokens reply = some_tokens(100);
      server.serve(prompt, reply, {}, pick(0, sequences - 1));  // throws if either fails
      seen.push_back(prompt + reply);
      const int chore = pick(0, 4);
      if (chore == 0) server.release(pick(0, sequences - 1), 0);
      if (chore == 1 && !server.ram.empty()) {
        const int last = static_cast<int>(server.ram.size()) - 1;
        server.tree.forget(std::next(server.ram.begin(), pick(0, last))->first);
      }
      server.trim();
      if (chore == 2) server.copy_finished_span(pick(0, sequences - 1));
      RC_ASSERT(server.ram_bytes() <= server.tree.bytes());
      RC_ASSERT(server.tree.bytes() <= server.budget);
    }

    server.budget = 0;  // nothing may leak
    for (SequenceId sequence = 0; sequence < sequences; ++sequence) server.release(sequence, 0);
    RC_ASSERT(server.tree.bytes() == 0U);
    RC_ASSERT(server.ram.empty());
  }));
}

TEST(TreeProperty, NoGapExceedsTheGridStepOrTwiceTheMean) {
  EXPECT_TRUE(rc::check([] {
    const int room = pick(2, 24);
    SimulatedServer server(kHybrid, (room * kHybrid.checkpoint_bytes) + (1 << 20));
    Tokens path;
    for (int turn = 0; turn < 30; ++turn) {
      const Position turn_start = length(path);
      path = path + some_tokens(pick(0, 4) == 0 ? 6000 : 300);
      const Tokens reply = some_tokens(200);
      server.serve(path, reply, {.system_end = 200, .turn_start = turn_start});
      path = path + reply;

      const std::vector<Position> kept = server.checkpoints_on(path);
      const double bound = std::max(1.0 * server.grid, 2.0 * length(path) / kept.size());
      for (Position previous = 0; const Position at : kept) {
        RC_ASSERT(at - std::exchange(previous, at) <= bound);
      }
      RC_ASSERT(kept.back() == length(path));
    }
  }));
}

}  // namespace
}  // namespace reprise::cache
