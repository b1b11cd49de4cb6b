#include "cli/bench/bench_results.h"

#include <algorithm>

namespace reprise::cli::bench {
namespace {

void add_count(std::optional<double>& sum, std::optional<double> count) {
  sum = sum && count ? std::optional(*sum + *count) : std::nullopt;
}

}  // namespace

std::optional<ServerTotals> sum_up(const std::vector<Round>& rounds, std::size_t server) {
  ServerTotals sums;
  double decoded = 0;
  double decode_seconds = 0;
  for (const Round& round : rounds) {
    if (server >= round.size()) return std::nullopt;
    const RequestTiming& one = round[server];
    add_count(sums.prompt_tokens, one.prompt_tokens);
    add_count(sums.prefilled, one.prefilled);
    sums.generated += one.generated;
    sums.drafts_kept += one.drafts_kept;
    sums.first_token_seconds += one.first_token_seconds / static_cast<double>(rounds.size());
    sums.seconds += one.seconds;
    if (one.generated <= 1 || one.decode_seconds <= 0) continue;
    const double steps = one.generated - 1;  // the first token comes with the prefill
    // Take off the time of the tokens beyond the round's shortest reply.
    const double shortest = std::ranges::min(round, {}, &RequestTiming::generated).generated;
    sums.seconds -= one.decode_seconds * std::min(1.0, (one.generated - shortest) / steps);
    decoded += steps;
    decode_seconds += one.decode_seconds;
  }
  if (decoded > 0) sums.decode_speed = decoded / decode_seconds;
  return sums;
}

}  // namespace reprise::cli::bench
