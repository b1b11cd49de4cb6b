// What the tree's tests share.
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

// Noise that no other seed starts like.
inline Tokens own_noise(Position count, unsigned seed) {
  return Tokens{static_cast<Token>(1000 + seed)} + noise(count - 1, seed);
}

}  // namespace reprise::cache
