// Sizes a run by the servers' speed.
#pragma once

namespace reprise::cli::bench {

inline constexpr int kLeastContext = 1024;

// Of all servers together, since they take turns.
struct TokenSeconds {
  double prefill_seconds = 0;  // for a token
  double decode_seconds = 0;
};

// In tokens.
struct RunSize {
  int conversation = 0;  // what the agent's grows to
  int reply = 0;
};

// `context` is at least kLeastContext.
RunSize size_run(const TokenSeconds& token_seconds, double seconds, int context);

}  // namespace reprise::cli::bench
