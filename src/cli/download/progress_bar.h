#pragma once

#include <cstdint>
#include <string>

namespace reprise::cli {

// A download's progress on stderr. A terminal gets one line that is redrawn; a log gets a line for
// each tenth.
class ProgressBar {
 public:
  ProgressBar(std::string name, std::uint64_t total_bytes);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(std::uint64_t done_bytes);

 private:
  std::string name_;
  std::uint64_t total_bytes_;
  bool terminal_;
  int step_ = -1;  // the last one drawn
};

}  // namespace reprise::cli
