// What the cache's tree remembers of recent requests, for explanations.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/chat_print.h"
#include "base/tokens.h"

namespace reprise {

// A request that has ended. Its tokens are a path of the tree.
struct PastRequest {
  Position prompt_size = 0;
  Position held = 0;         // tokens that reached the cache: fewer than the prompt after a hang-up
  bool is_whole = true;      // the client was given all of the reply
  bool was_stopped = false;  // by a hang-up or an error
  ChatPrint chat;
  std::string id;

  // A reply's last token is never read, so a prompt that goes on from here loses nothing.
  Position end() const { return std::max(prompt_size, held); }
};

// An earlier path of the tree, as one prompt meets it.
struct EarlierPath {
  static constexpr Position kMostOtherTokens = 128;

  std::shared_ptr<const PastRequest>
      past_request;     // the request that left it, or null if that is not known
  Position shared = 0;  // tokens that the two begin with
  Tokens other_branch;  // the path's next tokens, if both go on
};

// The recent requests as one prompt meets them.
struct Precedent {
  std::vector<EarlierPath> recent;  // all in its scope, the latest first
  EarlierPath nearest;              // the one that shares the most, if any shares a token
  Position seen = 0;                // tokens at the prompt's start that have been in the cache
  // Of all scopes, `nearest` and what has come since: what a cache had to hold to keep it.
  std::size_t paths_since = 0;
  std::size_t tokens_since = 0;
};

}  // namespace reprise
