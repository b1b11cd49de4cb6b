#include "cli/download/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/os/system.h"

namespace reprise::cli {

ProgressBar::ProgressBar(std::string name, std::uint64_t total_bytes)
    : name_(std::move(name)),
      total_bytes_(std::max<std::uint64_t>(total_bytes, 1)),
      terminal_(stderr_is_terminal()) {}

ProgressBar::~ProgressBar() {
  if (terminal_ && step_ >= 0) std::fputc('\n', stderr);
}

void ProgressBar::show(std::uint64_t done_bytes) {
  constexpr int kWidth = 20;
  constexpr std::size_t kNameWidth = 32;  // a line that wraps cannot be redrawn
  const auto share = [&](int parts) { return static_cast<int>(done_bytes * parts / total_bytes_); };
  const int step = share(terminal_ ? 1000 : 10);
  if (std::exchange(step_, step) == step) return;

  const std::string line =
      fmt::format("{} [{:<{}}] {:3}% {}/{} MiB{}",
                  name_.substr(name_.size() - std::min(name_.size(), kNameWidth)),
                  std::string(share(kWidth), '='), kWidth, share(100), done_bytes >> 20U,
                  total_bytes_ >> 20U, terminal_ ? '\r' : '\n');
  std::fputs(line.c_str(), stderr);
}

}  // namespace reprise::cli
