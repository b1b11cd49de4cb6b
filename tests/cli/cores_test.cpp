#include "base/os/cores.h"

#include <gtest/gtest.h>

#include <numeric>

#include "support/temp_folder.h"

namespace reprise {
namespace {

class Cores : public ::testing::Test {
 protected:
  void describe(const std::string& file, const std::string& text) {
    std::filesystem::create_directories((devices.path / file).parent_path());
    std::ofstream(devices.path / file) << text << '\n';
  }
  static std::string of_cpu(int cpu) { return "system/cpu/cpu" + std::to_string(cpu); }
  int among(int first, int count) const {
    std::vector<int> cpus(count);
    std::iota(cpus.begin(), cpus.end(), first);
    return performance_cores(devices.path, cpus);
  }

  testing::TempFolder devices;
};

TEST_F(Cores, IntelsEfficiencyCoresCountOnlyIfThereAreNoOthers) {
  describe("cpu_atom/cpus", "16-23,24,25-31");  // an i9-13900K
  for (int cpu = 0; cpu < 16; ++cpu) {
    describe(of_cpu(cpu) + "/topology/thread_siblings_list",
             std::to_string(cpu & ~1) + "-" + std::to_string(cpu | 1));
  }
  EXPECT_EQ(among(0, 32), 8);
  EXPECT_EQ(among(12, 8), 2);
  EXPECT_EQ(among(16, 16), 16);
}

TEST_F(Cores, ArmsLittleCoresDoNotCountButItsMiddleOnesDo) {
  for (int cpu = 0; const char* capacity : {"414", "414", "414", "414", "860", "860", "1024"})
    describe(of_cpu(cpu++) + "/cpu_capacity", capacity);
  EXPECT_EQ(among(0, 7), 3);
}

TEST_F(Cores, WithoutADescriptionEveryCpuCounts) {
  EXPECT_EQ(among(0, 6), 6);
}

}  // namespace
}  // namespace reprise
