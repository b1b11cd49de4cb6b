#include "simulate/scaling.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "simulate/simulated_server.h"

namespace reprise::simulate {
namespace {

enum Operation : std::uint8_t {
  kPlan,
  kNoteRequest,
  kExtend,
  kCheckpoint,
  kRelease,
  kTrim,
  kForget
};
constexpr std::array kNames{"plan",    "note_request",      "extend", "add_checkpoint",
                            "release", "trim, for a block", "forget"};
constexpr int kTurns = 20;  // in each conversation; each turn is one node
constexpr Position kTurnTokens = 256;
constexpr Position kScalingGrid = 512;
constexpr int kRounds = 400;

// Times operations on a full cache. Its conversations share one system prompt, and each turn has a
// checkpoint if the model needs them.
class Bench {
 public:
  Bench(const StateShape& shape, int nodes) : shape_(shape), tree_(shape, 1) {
    while (conversations_ < nodes / kTurns) {
      const Tokens all = conversation(conversations_++);
      for (Position at = 0; at < length(all); at += kTurnTokens) {
        tree_.release(0, 0);
        tree_.extend(0, slice(all, 0, at + kTurnTokens));
        if (shape_.has_checkpoints()) add_checkpoint();
      }
    }
    tree_.release(0, 0);
    budget_ = tree_.bytes();
  }

  // Times one request: a random conversation forks near its end, and the new state forces an
  // eviction.
  void round() {
    Tokens prompt = conversation(static_cast<int>(random_() % conversations_));
    std::iota(prompt.end() - kTurnTokens - 1, prompt.end(), -static_cast<Token>(random_() >> 2));
    cache::Plan plan;
    time(kPlan, [&] { plan = tree_.plan(prompt, {}); });
    time(kNoteRequest, [&] {
      tree_.note_request(prompt,
                         cache::reasons_for_prompt(length(prompt), {}, plan.seen, plan.forks));
    });
    time(kExtend, [&] { tree_.extend(0, prompt); });
    std::optional<cache::BlockId> id = tree_.block_at_end(0);
    if (shape_.has_checkpoints()) time(kCheckpoint, [&] { id = add_checkpoint(); });
    time(kRelease, [&] { tree_.release(0, 0); });
    std::size_t blocks = 0;
    time(kTrim,
         [&] { blocks = tree_.trim(budget_, kScalingGrid, std::array{id.value()}).freed.size(); });
    samples_[kTrim].back() /= static_cast<double>(std::max<std::size_t>(blocks, 1));
    if (blocks == 0) samples_[kTrim].pop_back();
    if (random_() % 4 != 0) return;
    time(kForget, [&] { tree_.forget(*id); });
    tree_.trim(budget_, kScalingGrid, {});
  }

  // The operation's median time in microseconds, or 0 if it was never timed.
  double median(std::size_t operation) {
    std::vector<double>& samples = samples_.at(operation);
    std::ranges::sort(samples);
    return samples.empty() ? 0 : samples[samples.size() / 2];
  }

 private:
  static Tokens conversation(int number) {
    Tokens tokens((kTurns + 1) * kTurnTokens);
    std::iota(tokens.begin() + kTurnTokens, tokens.end(), number + 1);
    return tokens;
  }

  std::optional<cache::BlockId> add_checkpoint() {
    return tree_.add_checkpoint(0, cache::CheckpointReason::kReplyEnd, shape_.checkpoint_bytes);
  }

  template <typename Work>
  void time(Operation operation, Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    samples_.at(operation).push_back(took.count());
  }

  StateShape shape_;
  cache::PrefixCache tree_;
  std::size_t budget_ = 0;
  int conversations_ = 0;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): runs repeat
  std::array<std::vector<double>, kNames.size()> samples_;
};

void compare(const char* model, const StateShape& shape) {
  Bench small(shape, 10'000);
  Bench large(shape, 100'000);
  for (int round = 0; round < kRounds; ++round) {
    small.round();
    large.round();
  }
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (small.median(i) == 0) continue;
    std::printf("| %s | %s | %.1f | %.1f | %.2f |\n", model, kNames.at(i), small.median(i),
                large.median(i), large.median(i) / small.median(i));
  }
}

}  // namespace

void print_scaling() {
  std::puts("| model | operation | µs at 10,000 nodes | at 100,000 | ratio |");
  std::puts("| --- | --- | ---: | ---: | ---: |");
  compare("hybrid", kHybrid);
  compare("attention", kAttention);
}

}  // namespace reprise::simulate
