#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::server {

// Names a message by its role, content and calls. Clients and templates drop reasoning at will.
using Fingerprint = std::uint64_t;

// A request that has ended.
struct Served {
  Scope scope;
  Tokens tokens;  // the prompt, then the reply
  Position prompt_size = 0;
  Position held = 0;       // tokens that reached the cache: fewer than the prompt after a hang-up
  bool is_whole = true;    // the client was given all of the reply
  Position rewritten = 0;  // where the template will change it after another user's message, or 0
  std::vector<Fingerprint> messages;  // none for a completion

  // A reply's last token is never read, so a prompt that goes on from here loses nothing.
  Position end() const { return std::max(prompt_size, length(tokens) - 1); }
  // Whether `later` are its messages and more.
  bool grew_into(std::span<const Fingerprint> later) const;
};

// What the ledger knows of a prompt.
struct Precedent {
  std::shared_ptr<const Served> served;  // the one that shares the most with it, or null
  Position shared = 0;
  Position seen = 0;  // tokens at its start that have been in the cache
  // Of all scopes, `served` and what has come since: what a cache had to hold to keep it.
  std::size_t paths_since = 0;
  std::size_t tokens_since = 0;
};

// The tokens of recent requests. They are tiny beside their state, so the ledger still knows a path
// long after the cache has dropped it. Any thread may call it.
class Ledger {
 public:
  static constexpr std::size_t kMostPaths = 1024;
  static constexpr std::size_t kMostBytes = std::size_t{32} << 20U;

  // It takes the place of the earlier turns of its conversation.
  void add(Served served);

  Precedent find(Scope scope, TokenView prompt) const;
  // The request that had the most of `messages`, wherever they stood; the latest of equals. Null if
  // none had any.
  std::shared_ptr<const Served> find_kin(Scope scope, std::span<const Fingerprint> messages) const;

 private:
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<const Served>> recent_;  // the latest first
};

}  // namespace reprise::server
