#include "cli/bench/run_size.h"

#include <algorithm>

namespace reprise::cli::bench {

RunSize size_run(const TokenSeconds& token_seconds, double seconds, int context) {
  // The workloads prefill about three times the agent's conversation, so giving one conversation
  // 20% of the time gives prefill about 60%. Decode gets 30%, divided among about 24 requests.
  constexpr double kConversationShare = 0.2;
  constexpr double kReplyShare = 0.3 / 24;
  constexpr int kLongestConversation = 65536;
  const auto tokens_in = [&](double share, double seconds_per_token, int least, int most) {
    const double tokens = share * seconds / std::max(seconds_per_token, 1e-9);
    return static_cast<int>(std::clamp<double>(tokens, least, most));
  };
  // A quarter of the context is left for the template, and for the steps after the agent's loop.
  return {.conversation = tokens_in(kConversationShare, token_seconds.prefill_seconds, 256,
                                    std::min(context / 4 * 3, kLongestConversation)),
          .reply =
              tokens_in(kReplyShare, token_seconds.decode_seconds, 8, std::min(context / 16, 256))};
}

}  // namespace reprise::cli::bench
