#include "server/fields/editor_memory.h"

#include <algorithm>
#include <span>
#include <utility>

#include "server/most_recent.h"

namespace reprise::server {
namespace {

// Together these limits allow 64 MiB of tokens.
constexpr std::size_t kMostEditorScopes = 32;
constexpr std::size_t kMostRings = 4;  // in a scope
constexpr std::int64_t kMostRingTokens = 128 << 10;

// An empty chunk counts too, so that their number is bounded.
std::int64_t tokens_in(std::span<const Tokens> chunks) {
  std::int64_t count = 0;
  for (const Tokens& chunk : chunks) count += std::max(length(chunk), 1);
  return count;
}

// Whether `later` is the window `earlier` scrolled down, with at least half of its lines still in
// view. The two have the same size.
bool is_scrolled_down(std::span<const Key> earlier, std::span<const Key> later) {
  constexpr std::size_t kLongestMove = 64;
  for (std::size_t moved = 1; moved <= std::min(later.size() / 2, kLongestMove); ++moved) {
    if (std::ranges::equal(earlier.subspan(moved), later.first(later.size() - moved))) return true;
  }
  return false;
}

}  // namespace

std::vector<Tokens> EditorMemory::prepend_dropped_chunks(Scope scope, std::vector<Tokens> sent,
                                                         std::int64_t room) {
  const std::int64_t size = tokens_in(sent);
  room = std::min(room, kMostRingTokens);
  if (sent.empty() || size > room) return sent;

  const std::scoped_lock lock(mutex_);
  std::list<Ring>& rings = editors_of(scope).rings;
  Ring next;
  // Find this editor's ring, which is the one that last contained the first chunk of `sent`.
  for (auto ring = rings.begin(); ring != rings.end(); ++ring) {
    const auto last_start = ring->chunks.begin() + static_cast<std::ptrdiff_t>(ring->dropped);
    const auto start = std::find(last_start, ring->chunks.end(), sent.front());
    if (start == ring->chunks.end()) continue;
    // If a chunk is gone and no new one was added, the editor removed it on purpose.
    const bool is_removal = start != last_start && sent.back() == ring->chunks.back();
    const std::span<const Tokens> dropped(ring->chunks.begin(), start);
    if (!is_removal && tokens_in(dropped) <= std::min(size / 2, room - size)) {
      next = {.chunks = {dropped.begin(), dropped.end()}, .dropped = dropped.size()};
    }
    rings.erase(ring);
    break;
  }
  next.chunks.insert(next.chunks.end(), sent.begin(), sent.end());
  rings.push_front(std::move(next));
  if (rings.size() > kMostRings) rings.pop_back();
  return rings.front().chunks;
}

bool EditorMemory::track_window(Scope scope, std::vector<Key> lines) {
  if (lines.empty()) return false;  // as in a request that only prefills the chunks
  const std::scoped_lock lock(mutex_);
  Editors& editors = editors_of(scope);
  const std::vector<Key>& last = editors.lines;
  if (lines.size() == last.size() && lines != last &&
      (is_scrolled_down(last, lines) || is_scrolled_down(lines, last))) {
    editors.window_lines = lines.size();
  }
  editors.lines = std::move(lines);
  return editors.lines.size() == editors.window_lines;
}

void EditorMemory::forget(std::optional<Scope> scope) {
  const std::scoped_lock lock(mutex_);
  scopes_.remove_if([&](const Editors& editors) { return !scope || editors.key == *scope; });
}

EditorMemory::Editors& EditorMemory::editors_of(Scope scope) {
  return most_recent(scopes_, scope, kMostEditorScopes);
}

}  // namespace reprise::server
