#include "server/metrics/request_log.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace reprise::server {
namespace {

void count(const Report& report, Statistics& statistics) {
  statistics.all.add(report);
  statistics.by_cause.at(static_cast<std::size_t>(report.cache.cause)).add(report);
  statistics.longest = std::max(statistics.longest, report.prompt_tokens + report.generated);
  if (report.generated == 0) return;
  ++statistics.waits;
  statistics.wait_seconds += report.first_token_seconds;
  for (std::size_t i = 0; i < Statistics::kWaitBounds.size(); ++i) {
    if (report.first_token_seconds <= Statistics::kWaitBounds[i]) ++statistics.waits_within[i];
  }
}

}  // namespace

void Totals::add(const Report& report) {
  ++requests;
  reused += report.cache.reused;
  read += report.cache.read;
  reread += report.cache.reread;
  generated += report.generated;
  drafted += report.drafted;
  accepted += report.accepted;
  seconds_saved += report.cache.seconds_saved;
  prompt_seconds += report.prompt_seconds;
  reply_seconds += report.reply_seconds;
}

void RequestLog::add(Scope scope, Report report) {
  const std::scoped_lock lock(mutex_);
  count(report, statistics_);

  auto history = std::ranges::find(histories_, scope, &History::scope);
  if (history == histories_.end()) history = histories_.insert(history, {.scope = scope});
  histories_.splice(histories_.begin(), histories_, history);
  if (histories_.size() > kMostScopes) histories_.pop_back();

  history->totals.add(report);
  report.id = history->totals.requests;
  report.time = std::time(nullptr);
  report.cache.hides_earlier_text = false;  // who may see it depends on who asks for the history
  history->recent.push_front(std::move(report));
  if (history->recent.size() > kMostRecent) history->recent.pop_back();
}

void RequestLog::add_embedded(Position tokens, double seconds) {
  const std::scoped_lock lock(mutex_);
  ++statistics_.embedded;
  statistics_.all.read += tokens;
  statistics_.all.prompt_seconds += seconds;
}

void RequestLog::forget_text(std::optional<Scope> scope) {
  const std::scoped_lock lock(mutex_);
  for (History& history : histories_) {
    if (scope && history.scope != scope) continue;
    for (Report& report : history.recent) {
      if (std::optional<Fork>& fork = report.cache.fork) fork->was = fork->now = std::nullopt;
    }
  }
}

History RequestLog::history(Scope scope) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(histories_, scope, &History::scope);
  return found == histories_.end() ? History{.scope = scope} : *found;
}

Statistics RequestLog::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

}  // namespace reprise::server
