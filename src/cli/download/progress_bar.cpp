#include "cli/download/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/os/system.h"
#include "cli/number_text.h"

namespace reprise::cli {

ProgressBar::ProgressBar(std::string name, std::uint64_t total_bytes, const Clock& clock)
    : name_(std::move(name)),
      total_bytes_(std::max<std::uint64_t>(total_bytes, 1)),
      terminal_(stderr_is_terminal()),
      watch_(clock) {}

ProgressBar::~ProgressBar() {
  if (terminal_ && step_ >= 0) std::fputc('\n', stderr);
}

void ProgressBar::show(std::uint64_t done_bytes) {
  constexpr double kSampleSeconds = 0.25;
  constexpr double kWindowSeconds = 10;
  if (done_bytes < std::exchange(done_bytes_, done_bytes))
    samples_.clear();  // the download has started over
  const double now = watch_.seconds();
  const bool is_due = samples_.empty() || now - samples_.back().first >= kSampleSeconds;
  if (is_due) samples_.emplace_back(now, done_bytes);
  while (samples_.size() > 2 && now - samples_[1].first >= kWindowSeconds) samples_.pop_front();

  const auto step = static_cast<int>(done_bytes * 10 / total_bytes_);
  if (std::exchange(step_, step) == step && !(terminal_ && is_due)) return;
  const std::string text = terminal_ ? fmt::format("{:<79}\r", line()) : line() + '\n';
  std::fputs(text.c_str(), stderr);
}

std::optional<double> ProgressBar::speed() const {
  if (samples_.empty()) return std::nullopt;
  const auto [then, bytes] = samples_.front();
  const double seconds = watch_.seconds() - then;
  if (seconds <= 0 || done_bytes_ == bytes) return std::nullopt;
  return static_cast<double>(done_bytes_ - bytes) / seconds;
}

// The line stays within 79 columns, because a line that wraps cannot be redrawn.
std::string ProgressBar::line() const {
  constexpr int kWidth = 10;
  constexpr std::size_t kNameWidth = 20;
  const auto share = [&](int parts) {
    return static_cast<int>(done_bytes_ * parts / total_bytes_);
  };
  std::string text = fmt::format(
      "{} [{:<{}}] {}% of {}", name_.substr(name_.size() - std::min(name_.size(), kNameWidth)),
      std::string(share(kWidth), '='), kWidth, share(100), size_text(total_bytes_));
  if (const std::optional<double> rate = speed()) {
    text += fmt::format(", {}/s", size_text(static_cast<std::size_t>(*rate)));
    const double left = static_cast<double>(total_bytes_ - done_bytes_) / *rate;
    if (left > 0) text += fmt::format(", {} left", clock_text(std::ceil(left)));
  }
  return text;
}

}  // namespace reprise::cli
