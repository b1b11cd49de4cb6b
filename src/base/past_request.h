// What the cache remembers of recent requests. The server compares a new prompt with these records
// to explain why it missed the cache.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/chat_print.h"
#include "base/tokens.h"

namespace reprise {

// A request that has ended. Its tokens are not here: they are a path in the cache's radix tree.
struct PastRequest {
  Position prompt_size = 0;
  // How many tokens of the prompt and the reply reached the cache. It is less than `prompt_size` if
  // the client hung up during the prefill.
  Position held = 0;
  bool is_whole = true;      // the client received all that the model generated
  bool was_stopped = false;  // the request ended by a hang-up or an error
  ChatPrint chat;
  std::string id;

  // Where the request's path ends. A reply's last token is never run through the model, so a prompt
  // that continues from here has lost nothing.
  Position end() const { return std::max(prompt_size, held); }
};

// A path in the cache's tree, compared with a new prompt.
struct EarlierPath {
  static constexpr Position kMostOtherTokens = 128;  // the limit of `other_branch`

  // The request that left the path, or null if that is not known.
  std::shared_ptr<const PastRequest> past_request;
  Position shared = 0;  // the length of the prefix that the path and the prompt share
  Tokens other_branch;  // the path's tokens after that prefix, if both go on from there
};

// The recent requests, compared with a new prompt.
struct Precedent {
  std::vector<EarlierPath> recent;  // all in the prompt's scope, the latest first
  EarlierPath nearest;              // the one that shares the most, if any shares a token
  Position seen = 0;                // how many leading tokens of the prompt have been in the cache
  // The requests from `nearest` until now, in all scopes, and their tokens. A cache would have had
  // to hold this much to keep `nearest`.
  std::size_t paths_since = 0;
  std::size_t tokens_since = 0;
};

}  // namespace reprise
