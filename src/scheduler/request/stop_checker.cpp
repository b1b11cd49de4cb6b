#include "scheduler/request/stop_checker.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace reprise::scheduler {
namespace {

constexpr std::size_t kMostStops = 256;
constexpr std::size_t kMostStopBytes = 1024;

}  // namespace

StopChecker::StopChecker(std::vector<std::string> stops) : stops_(std::move(stops)) {
  std::erase(stops_, "");
  check_limits(stops_);
}

void StopChecker::check_limits(const std::vector<std::string>& stops) {
  const auto too_long = [](const std::string& stop) { return stop.size() > kMostStopBytes; };
  if (stops.size() > kMostStops || std::ranges::any_of(stops, too_long)) {
    throw Error::invalid("stop", "must have at most 256 strings of at most 1024 bytes");
  }
}

std::string StopChecker::append(std::string_view piece) {
  if (stop_) return "";
  held_ += piece;
  std::size_t first = std::string::npos;
  for (const std::string& stop : stops_) {
    const std::size_t at = held_.find(stop);
    if (at >= first) continue;
    first = at;
    stop_ = stop;
  }
  const std::size_t size = stop_ ? first : releasable_bytes();
  std::string text = held_.substr(0, size);
  held_.erase(0, stop_ ? std::string::npos : size);
  return text;
}

std::string StopChecker::flush() {
  return std::exchange(held_, {});
}

std::size_t StopChecker::releasable_bytes() const {
  const std::size_t whole = whole_characters(held_);
  for (std::size_t at = 0; at < whole; ++at) {
    const std::string_view rest = std::string_view(held_).substr(at);
    const auto may_follow = [&](const std::string& stop) { return stop.starts_with(rest); };
    if (std::ranges::any_of(stops_, may_follow)) return at;
  }
  return whole;
}

}  // namespace reprise::scheduler
