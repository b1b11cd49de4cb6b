// The made-up conversations that `reprise bench` sends.
#pragma once

#include <cstddef>
#include <random>
#include <string>

#include "cli/bench/api_client.h"

namespace reprise::cli::bench {

// A conversation that is ready to send. It opens with a system message and a user's message. Each
// step then adds an assistant's message and a user's message.
struct BenchChat {
  // A random number. It starts the prompt, so that no two chats share a prefix.
  std::string id;
  Json messages = Json::array();

  // The number of steps after the opening.
  int steps() const { return (static_cast<int>(messages.size()) / 2) - 1; }
};

// Generates chats of random words. No cache has seen such text, and n-gram lookup finds nothing in
// it to draft from. Each user's message asks for a long story, so that even a server without
// `ignore_eos` generates up to `max_tokens`. All lengths are in characters. For one thread.
class ChatGenerator {
 public:
  // The most characters that a step adds beyond its `length`.
  static constexpr std::size_t kStepOverhead = 160;

  // Returns a new chat whose opening has about `length` characters.
  BenchChat open(std::size_t length);
  // Adds a step: a short made-up reply, and `length` characters that stand for a tool's output. The
  // reply is made up so that all servers get the same history. The output goes in a user's message,
  // because every chat template accepts those.
  void add_step(BenchChat& chat, std::size_t length);
  // Replaces the second half of that step's output with new words. Steps count from 0.
  void edit_step(BenchChat& chat, int step);

 private:
  // Returns random sentences of at least `length` characters.
  std::string words(std::size_t length);

  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace reprise::cli::bench
