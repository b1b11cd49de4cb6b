#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/stopwatch.h"

namespace reprise::cli {

// Shows one download's progress, speed and time left on stderr. On a terminal it redraws one line,
// which destruction ends. Otherwise it prints a line for each tenth of the file. For one thread.
class ProgressBar {
 public:
  // `clock` must outlive the bar.
  ProgressBar(std::string name, std::uint64_t total_bytes, const Clock& clock = kSteadyClock);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Records the progress, and prints it if a line is due. It is cheap enough to call for every
  // piece that arrives.
  void show(std::uint64_t done_bytes);
  // The text for the progress that show() was last given.
  std::string line() const;

 private:
  // Bytes a second, over the last ten seconds or so. Bytes that an earlier run downloaded do not
  // count.
  std::optional<double> speed() const;

  std::string name_;
  std::uint64_t total_bytes_;
  bool terminal_;
  Stopwatch watch_;
  std::uint64_t done_bytes_ = 0;
  std::deque<std::pair<double, std::uint64_t>> samples_;  // seconds and bytes, the oldest first
  int step_ = -1;                                         // the last tenth that was printed
};

}  // namespace reprise::cli
