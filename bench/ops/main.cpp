// Times single operations on Reprise's kernels and on ggml's, in turns, and prints each one's share
// of this machine's limit: the longer of reading its data and of doing its multiply-adds.
//
//   ops THREADS [PATTERN [INSTRUCTION_SET]]
#include <fmt/format.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <regex>
#include <thread>

#include "ops/cases.h"
#include "ops/peak.h"

namespace reprise::ops {
namespace {

// Each kernel's time is the best of this many rounds, since other processes can only slow a round
// down.
constexpr int kRounds = 5;

template <typename Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Returns the most units of work a second that the threads do together. The threads live through
// all rounds, because new threads may share a core at first.
template <typename Loop>
double best_rate(int threads, const Loop& loop) {
  std::barrier together(threads);
  double best = 0;
  const auto take_part = [&](int thread) {
    for (int round = 0; round < 4 * kRounds; ++round) {
      double units = 0;
      together.arrive_and_wait();
      const double seconds = seconds_of([&] {
        units = loop(thread);
        together.arrive_and_wait();
      });
      if (thread == 0) best = std::max(best, units * threads / seconds);
    }
  };
  std::vector<std::jthread> others;
  for (int thread = 1; thread < threads; ++thread) others.emplace_back(take_part, thread);
  take_part(0);
  return best;
}

Work peak_rates(const kernels::InstructionSet& set, int threads) {
  const PeakLoops loops =
      set.name == "avx2" ? kernels::N_AVX2::peak_loops() : kernels::N_AVX3_DL::peak_loops();
  const std::vector<std::byte> memory(1U << 30U, std::byte{1});
  const std::size_t each = memory.size() / threads;
  return {best_rate(threads, [&](int i) { return loops.read({&memory[i * each], each}); }),
          best_rate(threads, [&](int) { return loops.multiply_bytes(); }),
          best_rate(threads, [&](int) { return loops.multiply_floats(); })};
}

double least_seconds(const Work& work, const Work& peak) {
  return std::max(work.bytes / peak.bytes, (work.byte_products / peak.byte_products) +
                                               (work.float_products / peak.float_products));
}

// Times one case and prints its line. The operation is repeated on separate data until the CPU's
// caches cannot hold it all, as in a real model.
void report(const Case& one, const kernels::InstructionSet& set, int threads, const Work& peak) {
  constexpr double kLeastBytes = 128e6;
  constexpr double kEnoughSeconds = 0.02;
  constexpr int kMostRepeats = 128;
  Graph ours(1);
  Graph theirs(1);
  const Work work = one.add(ours, false);
  one.add(theirs, true);
  const double limit = least_seconds(work, peak);
  int repeats = 1;
  for (; repeats < kMostRepeats && repeats * work.bytes < kLeastBytes &&
         repeats * limit < kEnoughSeconds && ours.bytes() < 4 * kLeastBytes;
       ++repeats) {
    one.add(ours, false);
    one.add(theirs, true);
  }
  double our_time = 1e9;
  double their_time = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    our_time = std::min(our_time, seconds_of([&] { ours.compute(&set, threads); }) / repeats);
    their_time =
        std::min(their_time, seconds_of([&] { theirs.compute(nullptr, threads); }) / repeats);
  }
  fmt::print("{:<52} {:>10.1f} {:>7.0f}% {:<10} {:>6.2f}\n", one.name, our_time * 1e6,
             100 * limit / our_time, limit > work.bytes / peak.bytes ? "arithmetic" : "memory",
             their_time / our_time);
  std::fflush(stdout);
}

int run(std::span<char*> words) {
  const auto sets = kernels::supported_instruction_sets();
  const auto set = std::ranges::find_if(
      sets, [&](const auto& one) { return words.size() < 4 || one.name == words[3]; });
  const int threads = words.size() > 1 ? std::stoi(words[1]) : 0;
  if (threads < 1 || set == sets.end()) {
    fmt::print(stderr, "usage: ops THREADS [PATTERN [an instruction set of this CPU]]\n");
    return 2;
  }
  ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  const Work peak = peak_rates(*set, threads);
  fmt::print("{}, {} threads: {:.1f} GB/s; {:.0f} G int8 or {:.0f} G f32 multiply-adds a second\n",
             set->name, threads, peak.bytes / 1e9, peak.byte_products / 1e9,
             peak.float_products / 1e9);
  fmt::print("{:<52} {:>10} {:>19} {:>6}\n", "", "us", "of the limit", "x ggml");
  const std::regex pattern(words.size() > 2 ? words[2] : "");
  for (const Case& one : all_cases()) {
    if (std::regex_search(one.name, pattern)) report(one, *set, threads, peak);
  }
  return 0;
}

}  // namespace
}  // namespace reprise::ops

int main(int count, char** words) try {
  return reprise::ops::run({words, words + count});
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
