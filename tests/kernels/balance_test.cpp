// Counts how evenly a layer's work falls on many threads, which a small machine cannot time. The
// layers are Qwen3.6-35B-A3B's, which has only two KV heads.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/attention/jobs.h"
#include "kernels/matmul/jobs.h"
#include "kernels/recurrent/delta_net_jobs.h"
#include "kernels/work_queue.h"

namespace reprise::kernels {
namespace {

// The widest panel, AVX-512's, makes the fewest jobs.
constexpr Index kPanelRows = 32;

// Equal threads claim each operation's jobs as WorkQueue deals them, and wait at its end.
class CountedTeam {
 public:
  explicit CountedTeam(int threads) : threads_(threads) {}

  // The share of the threads' time in which they work.
  double balance() const { return work_ / (elapsed_ * threads_); }

  void multiply(Index depth, Index rows, const std::vector<Index>& tokens_of_matrices) {
    std::vector<double> jobs;
    for (const Index tokens : tokens_of_matrices) {
      for_each_pass({0, tokens}, [&](Range pass) {
        jobs.insert(jobs.end(), divide_up(rows, kPanelRows),
                    1.0 * kPanelRows * depth * pass.size());
      });
    }
    run(jobs);
  }

  void attend(Index cells, Index tokens) {
    Attention op;
    op.queries.size = {256, tokens, 16, 1};
    op.keys.size = {256, cells, 2, 1};
    const Index count = AttentionJobs(op, threads_).count();
    run(std::vector(count, 2.0 * 256 * 16 * tokens * cells / count));
  }

  void advance_delta_net(Index tokens) {
    DeltaNet op;
    op.values.size = {128, 32, tokens, 1};
    const Index count = DeltaNetJobs(op).count();
    run(std::vector(count, 4.0 * 128 * 128 * 32 * tokens / count));
  }

 private:
  // Each job is its number of multiply-adds.
  void run(const std::vector<double>& jobs) {
    std::vector<double> busy_until(threads_);
    for (auto next = jobs.begin(); next != jobs.end();) {
      const auto end = next + WorkQueue::claim_size(jobs.end() - next, threads_);
      *std::ranges::min_element(busy_until) += std::accumulate(next, end, 0.0);
      next = end;
    }
    work_ += std::accumulate(jobs.begin(), jobs.end(), 0.0);
    elapsed_ += std::ranges::max(busy_until);
  }

  int threads_;
  double work_ = 0;
  double elapsed_ = 0;
};

std::vector<Index> tokens_of_experts(Index tokens) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  std::vector<Index> experts(256);
  std::iota(experts.begin(), experts.end(), 0);
  std::vector<Index> counts(experts.size());
  for (Index token = 0; token < tokens; ++token) {
    std::ranges::shuffle(experts, random);
    for (int choice = 0; choice < 8; ++choice) ++counts[experts[choice]];
  }
  return counts;
}

void run_four_layers(CountedTeam& team, Index tokens, Index cells) {
  for (int layer = 0; layer < 4; ++layer) {
    team.multiply(2048, 8192, {tokens});
    if (layer < 3) {
      for (const Index rows : {4096, 32, 32}) team.multiply(2048, rows, {tokens});
      team.advance_delta_net(tokens);
    } else {
      for (const Index rows : {512, 512}) team.multiply(2048, rows, {tokens});
      team.attend(cells, tokens);
    }
    team.multiply(4096, 2048, {tokens});
    for (const std::vector<Index>& chosen : {tokens_of_experts(tokens), {tokens}}) {
      team.multiply(2048, 512, chosen);
      team.multiply(2048, 512, chosen);
      team.multiply(512, 2048, chosen);
    }
  }
}

TEST(Balance, ManyThreadsAreBusyMostOfTheTime) {
  for (const int threads : {2, 16, 32}) {
    for (const Index tokens : {1, 8, 100, 512}) {
      for (const Index cells : {1024, 65536}) {
        CountedTeam team(threads);
        run_four_layers(team, tokens, cells);
        EXPECT_GE(team.balance(), 0.8) << threads << " threads, " << tokens << " tokens";
      }
    }
  }
}

}  // namespace
}  // namespace reprise::kernels
