#include "server/explain/ledger.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>
#include <utility>

namespace reprise::server {
namespace {

std::size_t bytes_of(const Served& served) {
  return std::span(served.tokens).size_bytes() + std::span(served.messages).size_bytes();
}

bool replaces(const Served& later, const Served& earlier) {
  if (later.scope != earlier.scope) return false;
  const Position shared = std::min(common_prefix(later.tokens, earlier.tokens), later.held);
  return shared >= std::min(earlier.held, earlier.prompt_size) ||
         (shared >= earlier.held / 2 && earlier.grew_into(later.messages));
}

}  // namespace

bool Served::grew_into(std::span<const Fingerprint> later) const {
  return !messages.empty() && messages.size() < later.size() &&
         std::ranges::equal(messages, later.first(messages.size()));
}

void Ledger::add(Served served) {
  auto added = std::make_shared<const Served>(std::move(served));
  const std::scoped_lock lock(mutex_);
  recent_.remove_if([&](const auto& earlier) { return replaces(*added, *earlier); });
  recent_.push_front(std::move(added));
  std::size_t bytes = 0;
  for (const auto& one : recent_) bytes += bytes_of(*one);
  while (recent_.size() > kMostPaths || bytes > kMostBytes) {
    bytes -= bytes_of(*recent_.back());
    recent_.pop_back();
  }
}

Precedent Ledger::find(Scope scope, TokenView prompt) const {
  Precedent found;
  std::tuple<Position, bool> best;
  std::size_t paths = 0;
  std::size_t tokens = 0;
  const std::scoped_lock lock(mutex_);
  for (const auto& one : recent_) {
    ++paths;
    tokens += one->held;
    if (one->scope != scope) continue;
    const Position shared = common_prefix(prompt, one->tokens);
    found.seen = std::max(found.seen, std::min(shared, one->held));
    const std::tuple offer{shared, shared >= one->end() || one->prompt_size == length(prompt)};
    if (shared == 0 || offer <= best) continue;
    best = offer;
    found = {one, shared, found.seen, paths, tokens};
  }
  return found;
}

std::shared_ptr<const Served> Ledger::find_kin(Scope scope,
                                               std::span<const Fingerprint> messages) const {
  const std::unordered_set<Fingerprint> wanted(messages.begin(), messages.end());
  std::shared_ptr<const Served> kin;
  std::ptrdiff_t most = 0;
  const std::scoped_lock lock(mutex_);
  for (const auto& one : recent_) {
    if (one->scope != scope) continue;
    const auto count =
        std::ranges::count_if(one->messages, [&](Fingerprint had) { return wanted.contains(had); });
    if (count <= most) continue;
    most = count;
    kin = one;
  }
  return kin;
}

}  // namespace reprise::server
