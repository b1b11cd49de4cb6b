#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "base/stopwatch.h"

namespace reprise::cli {

// A download's progress, speed and time left, on stderr. A terminal gets one line that is redrawn;
// a log gets a line for each tenth.
class ProgressBar {
 public:
  // `clock` must outlive it.
  ProgressBar(std::string name, std::uint64_t total_bytes, const Clock& clock = kSteadyClock);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(std::uint64_t done_bytes);
  // Of the last show().
  std::string line() const;

 private:
  // Bytes a second, over the last few seconds. What an earlier run downloaded does not count.
  std::optional<double> speed() const;

  std::string name_;
  std::uint64_t total_bytes_;
  bool terminal_;
  Stopwatch watch_;
  std::uint64_t done_bytes_ = 0;
  std::deque<std::pair<double, std::uint64_t>> samples_;  // seconds and bytes, the oldest first
  int step_ = -1;                                         // the last one drawn
};

}  // namespace reprise::cli
