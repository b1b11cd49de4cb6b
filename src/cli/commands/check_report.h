#pragma once

#include <string>
#include <vector>

#include "cli/commands/check_exactness.h"
#include "cli/commands/check_serving.h"
#include "cli/commands/check_speed.h"

namespace reprise::cli {

// What `reprise check` found.
struct CheckReport {
  std::string model;
  std::string devices;
  Position tokens = 0;
  double prefill_seconds = 0;
  std::vector<std::string> self_test_faults;
  ServingGaps serving;
  Exactness exactness;
  StateCopyTimes copies;
  DecodeRates decode;

  bool warm_equals_cold() const;
  bool has_passed() const;
  std::string text() const;
  std::string json() const;
};

}  // namespace reprise::cli
