// The benchmark's conversations.
#pragma once

#include <cstddef>
#include <random>
#include <string>

#include "cli/bench/api.h"

namespace reprise::cli::bench {

// Its messages end with the user's.
struct BenchChat {
  std::string id;  // random, and the first thing in its prompt
  Json messages = Json::array();

  // After the opening.
  int steps() const { return (static_cast<int>(messages.size()) / 2) - 1; }
};

// Writes chats of words drawn at random. So no cache has seen them, and a draft from lookup finds
// nothing to copy. Each asks for a long story, so that a server without `ignore_eos` goes on to
// `max_tokens`. Lengths are in characters.
class ChatGenerator {
 public:
  // That a step adds beside its `length`, at most.
  static constexpr std::size_t kStepOverhead = 160;

  BenchChat open(std::size_t length);
  // Adds a made-up reply, so that all servers get the same history, and a tool's output. That goes
  // in a user's message, which every template takes.
  void add_step(BenchChat& chat, std::size_t length);
  // Rewrites the second half of that step's output. Steps count from 0.
  void edit_step(BenchChat& chat, int step);

 private:
  std::string words(std::size_t length);

  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace reprise::cli::bench
