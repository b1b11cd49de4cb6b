#include "engine/model/model.h"

#include <gtest/gtest.h>

#include <set>

#include "support/models.h"

namespace reprise::engine {
namespace {

TEST(ModelStateSettings, AreEmptyUnlessTheStateChanges) {
  const Model model({.path = "models/attention.gguf", .gpu_layers = 0, .repacks = false});
  EXPECT_EQ(model.state_settings({.context = 512, .full_window = true}), "");
}

TEST(ModelStateSettings, TellEveryRopeSettingAndOverrideApart) {
  std::set<std::string> seen{""};
  for (const RopeOptions& rope : std::initializer_list<RopeOptions>{{.scaling = RopeScaling::kNone},
                                                                    {.scaling = RopeScaling::kYarn},
                                                                    {.frequency_base = 2},
                                                                    {.frequency_scale = 2},
                                                                    {.frequency_scale = 2.000001F},
                                                                    {.yarn_context = 2},
                                                                    {.yarn_extrapolation = 2},
                                                                    {.yarn_attention = 2},
                                                                    {.yarn_beta_fast = 2},
                                                                    {.yarn_beta_slow = 2}}) {
    const std::string text = testing::tiny_model("attention").state_settings({.rope = rope});
    EXPECT_TRUE(seen.insert(text).second) << text;
  }
  for (const double base : {500.0, 501.0}) {
    const Model model(
        {.path = "models/attention.gguf", .metadata_overrides = {{"llama.rope.freq_base", base}}});
    EXPECT_TRUE(seen.insert(model.state_settings({})).second);
  }
}

}  // namespace
}  // namespace reprise::engine
