#pragma once

#include <string>
#include <vector>

#include "cli/commands/check_exactness.h"
#include "cli/commands/check_serving.h"
#include "cli/commands/check_speed.h"

namespace reprise::cli {

// What `reprise check` found, and how it is printed.
struct CheckReport {
  std::string model;
  std::string devices;
  Position tokens = 0;         // the length of the conversation
  double prefill_seconds = 0;  // to prefill that from its start
  std::vector<std::string> self_test_faults;
  ServingGaps serving;
  Exactness exactness;
  StateCopyTimes copies;
  DecodeRates decode;

  // Whether restoring state left the logits as they were, or changed them only by rounding.
  bool warm_equals_cold() const;
  bool has_passed() const;
  std::string text() const;
  std::string json() const;
};

}  // namespace reprise::cli
