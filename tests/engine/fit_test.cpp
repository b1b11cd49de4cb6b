#include "engine/fit.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace reprise::engine {
namespace {

// A layer has 100 units of dense weights, 900 of experts if it has any, and 1 of KV for every 256
// tokens. The output layer has 100.
struct PaperDevice {
  static constexpr int kLayers = 40;
  int free = 0;
  bool has_experts = false;
  int asked = 0;

  bool fits(const Placement& placement) {
    ++asked;
    const int placed = placement.gpu_layers < 0 ? kLayers + 1 : placement.gpu_layers;
    const int layers = std::max(placed - 1, 0);
    const int experts = has_experts ? std::min(layers, kLayers - placement.cpu_expert_layers) : 0;
    return placed * 100 + experts * 900 + layers * ((placement.context + 255) / 256) <= free;
  }

  Placement fit(int context = 262144, int least_context = 4096, int layers = kLayers) {
    return engine::fit({.context = context}, {least_context, layers, has_experts},
                       [&](const Placement& placement) { return fits(placement); });
  }
};

TEST(Fit, WhatFitsIsLeftAlone) {
  PaperDevice device{.free = 4100 + 40 * 1024};
  EXPECT_EQ(device.fit(), Placement{.context = 262144});
  EXPECT_EQ(device.asked, 1);
}

TEST(Fit, ContextGoesFirstThenExpertsThenLayers) {
  EXPECT_EQ(PaperDevice{4100 + 40 * 100}.fit(), (Placement{25600, -1, 0}));
  EXPECT_EQ(PaperDevice{100 + 10 * 116}.fit(), (Placement{4096, 11, 0}));
  EXPECT_EQ((PaperDevice{4100 + 640 + 15 * 900, true}.fit()), (Placement{4096, -1, 25}));
  EXPECT_EQ((PaperDevice{100 + 10 * 116, true}.fit()), (Placement{4096, 11, 40}));
}

TEST(Fit, WhatTheUserSetStays) {
  EXPECT_EQ(PaperDevice{100 + 10 * 200}.fit(25600, 25600), (Placement{25600, 11, 0}));
  EXPECT_EQ(PaperDevice{10}.fit(262144, 4096, 0), (Placement{4096, -1, 0}));
  EXPECT_EQ(PaperDevice{10}.fit(2048, 4096, 0), (Placement{2048, -1, 0}));
}

TEST(Fit, TheChoiceFitsAndOneStepMoreWouldNot) {
  for (int free = 0; free < 43000; free += 37) {
    PaperDevice device{.free = free, .has_experts = free % 2 == 0};
    const Placement chosen = device.fit(250000, 5000);
    ASSERT_LE(device.asked, 20);
    ASSERT_TRUE(device.fits(chosen)) << free;
    ASSERT_GE(chosen.context, 5000);
    Placement more = chosen;
    if (chosen.gpu_layers >= 0) {
      ++more.gpu_layers;
    } else if (chosen.cpu_expert_layers > 0) {
      --more.cpu_expert_layers;
    } else {
      more.context += 256;
    }
    ASSERT_FALSE(device.fits(more)) << free;
  }
}

}  // namespace
}  // namespace reprise::engine
