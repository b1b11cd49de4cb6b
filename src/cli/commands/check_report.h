#pragma once

#include <string>

#include "cli/commands/check_exactness.h"
#include "cli/commands/check_speed.h"

namespace reprise::cli {

// What `reprise check` found.
struct CheckReport {
  std::string model;
  std::string devices;
  Position tokens = 0;
  double read_seconds = 0;
  Exactness exactness;
  Copies copies;
  DecodeRates decode;

  bool warm_equals_cold() const;
  std::string text() const;
  std::string json() const;
};

}  // namespace reprise::cli
