// Helpers for the cache's tests, which use a simulated server and need no model.
#pragma once

#include "simulate/simulated_server.h"
#include "support/noise.h"

namespace reprise::cache {

using simulate::kAttention;
using simulate::kGiB;
using simulate::kHybrid;
using simulate::kRecurrent;
using simulate::SimulatedServer;
using testing::first;
using testing::noise;
using testing::operator+;

// `count` pseudo-random tokens. The first is unique to the seed, so that prompts with different
// seeds share no prefix.
inline Tokens own_noise(Position count, unsigned seed) {
  return Tokens{static_cast<Token>(1000 + seed)} + noise(count - 1, seed);
}

}  // namespace reprise::cache
