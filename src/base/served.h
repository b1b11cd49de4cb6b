// What the cache's tree remembers of recent requests, for explanations.
#pragma once

#include <memory>
#include <string>

#include "base/tokens.h"

namespace reprise {

// Names a message by its role, content and calls. Clients and templates drop reasoning at will.
using Fingerprint = std::uint64_t;

// A request that has ended. Its tokens are a path of the tree.
struct Served {
  Position prompt_size = 0;
  Position held = 0;       // tokens that reached the cache: fewer than the prompt after a hang-up
  bool is_whole = true;    // the client was given all of the reply
  Position rewritten = 0;  // where the template will change it after another user's message, or 0
  std::vector<Fingerprint> messages;  // none for a completion
  std::string id;

  // A reply's last token is never read, so a prompt that goes on from here loses nothing.
  Position end() const { return std::max(prompt_size, held); }
  // Whether `later` are its messages and more.
  bool grew_into(std::span<const Fingerprint> later) const {
    return !messages.empty() && messages.size() < later.size() &&
           std::ranges::equal(messages, later.first(messages.size()));
  }
};

// The recent requests as one prompt meets them.
struct Precedent {
  std::shared_ptr<const Served> served;  // the one that shares the most with it, or null
  Position shared = 0;
  Tokens other_way;   // how that one goes on from there, for up to a span
  Position seen = 0;  // tokens at its start that have been in the cache
  // Of all scopes, `served` and what has come since: what a cache had to hold to keep it.
  std::size_t paths_since = 0;
  std::size_t tokens_since = 0;
  std::vector<std::shared_ptr<const Served>> recent;  // all in its scope, the latest first
};

}  // namespace reprise
