#include "server/metrics/request_log.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>
#include <functional>
#include <iterator>
#include <utility>

#include "base/clock.h"
#include "server/most_recent.h"

namespace reprise::server {
namespace {

void count(const RequestReport& report, Statistics& statistics) {
  const auto generated = static_cast<Position>(report.totals.generated);
  statistics.all.add(report.totals);
  statistics.by_cause.at(static_cast<std::size_t>(report.cause)).add(report.totals);
  statistics.longest = std::max(statistics.longest, report.prompt_tokens + generated);
  if (generated == 0) return;
  ++statistics.first_tokens;
  statistics.first_token_seconds += report.first_token_seconds;
  for (std::size_t i = 0; i < Statistics::kFirstTokenBounds.size(); ++i) {
    if (report.first_token_seconds <= Statistics::kFirstTokenBounds[i])
      ++statistics.first_tokens_within[i];
  }
}

Json totals_json(const Totals& totals) {
  return {{"requests", totals.requests},
          {"reused", totals.reused},
          {"reused_from_disk", totals.reused_from_disk},
          {"reused_from_other", totals.reused_from_other},
          {"read", totals.prefilled},
          {"reread", totals.prefilled_again},
          {"generated", totals.generated},
          {"seconds", to_json(totals.seconds)},
          {"seconds_saved", totals.seconds_saved},
          {"saved_against", kSavedAgainst}};
}

Json report_json(const RequestReport& report) {
  return {{"id", report.id},
          {"time", report.time},
          {"request_id", report.request_id},
          {"model", report.model},
          {"client", text_or_null(report.client)},
          {"route", report.route},
          {"ending", report.ending},
          {"prompt_tokens", report.prompt_tokens},
          {"generated", report.totals.generated},
          {"first_token_seconds", report.first_token_seconds},
          {"cache", Json::parse(report.cache)}};
}

}  // namespace

void Totals::add(const Totals& more) {
  requests += more.requests;
  reused += more.reused;
  reused_from_disk += more.reused_from_disk;
  reused_from_other += more.reused_from_other;
  prefilled += more.prefilled;
  prefilled_again += more.prefilled_again;
  generated += more.generated;
  drafted += more.drafted;
  accepted += more.accepted;
  seconds_saved += more.seconds_saved;
  prompt_seconds += more.prompt_seconds;
  reply_seconds += more.reply_seconds;
  seconds.waiting += more.seconds.waiting;
  seconds.restoring += more.seconds.restoring;
  seconds.prefill += more.seconds.prefill;
  seconds.decode += more.seconds.decode;
}

void RequestReport::drop_excerpts() {
  Json object = Json::parse(cache);
  if (!object.contains("fork")) return;
  object["fork"].erase("was");
  object["fork"].erase("now");
  cache = to_text(object);
}

void History::add(const History& more) {
  totals.add(more.totals);
  recent.insert(recent.end(), more.recent.begin(), more.recent.end());
  std::ranges::stable_sort(recent, std::greater(), &RequestReport::logged_at);
  recent.resize(std::min(recent.size(), RequestLog::kMostRecent));
}

Json to_json(const History& history, bool is_owner) {
  Json requests = Json::array();
  for (RequestReport report : history.recent) {
    if (!is_owner) report.drop_excerpts();
    requests.push_back(report_json(report));
  }
  return {{"totals", totals_json(history.totals)}, {"requests", std::move(requests)}};
}

void RequestLog::add(Scope scope, RequestReport report) {
  const std::scoped_lock lock(mutex_);
  count(report, statistics_);

  ScopeHistory& own = most_recent(scopes_, scope, kMostScopes);
  if (!report.client.empty())
    most_recent(own.clients, report.client, kMostClients).totals.add(report.totals);
  History& history = own.history;
  history.totals.add(report.totals);
  report.id = history.totals.requests;
  report.time = std::time(nullptr);
  report.logged_at = kSteadyClock.now();
  history.recent.push_front(std::move(report));
  if (history.recent.size() > kMostRecent) history.recent.pop_back();
}

void RequestLog::forget_text(std::optional<Scope> scope) {
  const std::scoped_lock lock(mutex_);
  for (ScopeHistory& one : scopes_) {
    if (scope && one.key != scope) continue;
    for (RequestReport& report : one.history.recent) report.drop_excerpts();
  }
}

History RequestLog::history(Scope scope, std::string_view client) const {
  const std::scoped_lock lock(mutex_);
  const auto own = std::ranges::find(scopes_, scope, &ScopeHistory::key);
  if (own == scopes_.end()) return {};
  if (client.empty()) return own->history;
  const auto labelled = std::ranges::find(own->clients, client, &ClientTotals::key);
  if (labelled == own->clients.end()) return {};
  History history{.totals = labelled->totals};
  std::ranges::copy_if(own->history.recent, std::back_inserter(history.recent),
                       [&](const RequestReport& report) { return report.client == client; });
  return history;
}

Statistics RequestLog::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

}  // namespace reprise::server
