// Chooses how long the benchmark's conversations and replies are, so that a run takes about the
// time that the user asked for on fast and slow machines alike.
#pragma once

namespace reprise::cli::bench {

// The smallest context, in tokens, that the workloads fit into.
inline constexpr int kLeastContext = 1024;

// Seconds per token, summed over the servers, because they take turns at each request.
struct TokenSeconds {
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

// Lengths in tokens.
struct RunSize {
  int conversation = 0;  // what the agent's conversation grows to
  int reply = 0;
};

// `seconds` is the time for the whole run. `context` must be at least kLeastContext.
RunSize size_run(const TokenSeconds& token_seconds, double seconds, int context);

}  // namespace reprise::cli::bench
