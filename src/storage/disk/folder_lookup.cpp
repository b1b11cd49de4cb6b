#include "storage/disk/folder_lookup.h"

#include <algorithm>
#include <queue>
#include <ranges>

#include "storage/disk/folder_layout.h"

namespace reprise::storage {

Chain FolderLookup::find(Key root, TokenView tokens) const {
  PathWalk walk{.root = root};
  continue_walk(walk, tokens);
  return std::move(walk.chain);
}

// Each step computes the name of the span that would hold the prompt's next token, and compares
// that span's tokens with the prompt. This finds the longest match because spans never overlap in
// the index: each hangs where the longest match ended when it was written, and is named after its
// first token from there.
void FolderLookup::continue_walk(PathWalk& walk, TokenView tokens) const {
  Chain& chain = walk.chain;
  const auto locate = [&](const IndexRow& row, Position shared) {
    const Entry entry{.is_checkpoint = row.is_checkpoint,
                      .is_landmark = row.is_landmark,
                      .root = walk.root,
                      .from_key = walk.keys[row.from],
                      .from = row.from,
                      .start = row.start,
                      .payload_bytes = row.bytes};
    return Located{.file = entry_file(state_folder_, row.name),
                   .entry = entry,
                   .to = row.to,
                   .shared = shared};
  };
  for (Position at = chain.covered(); at < length(tokens); at = chain.covered()) {
    extend_keys(walk.keys, tokens.first(at + 1));
    const Key name = span_name(walk.root, walk.keys[at + 1]);
    const auto span = span_named(name);
    if (!span) break;
    const auto& [row, own] = *span;
    const Position same = common_prefix(own, tokens.subspan(at));
    if (row.start != at || same == 0) throw DamagedIndex("a span is not what its name says");
    extend_keys(walk.keys, tokens.first(at + same));
    chain.spans.push_back(locate(row, at + same));
    const TokenView rest = slice(own, same, std::min(length(own), same + kExcerptTokens));
    chain.other_branch.assign(rest.begin(), rest.end());
    for (const IndexRow& one : child_checkpoints(name)) {
      if (one.to <= at + same && one.name == checkpoint_name(walk.root, walk.keys[one.to]))
        chain.checkpoints.push_back(locate(one, one.to));
    }
  }
}

Position FolderLookup::last_fork(Key root, TokenView tokens, Position limit) const {
  const std::vector<Located> spans = find(root, tokens).spans;
  Position last = 0;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const Located& span = spans[i];
    // There is a fork where the prompt leaves this span, and where another span branches off it.
    if (span.shared < std::min(span.to, limit)) last = span.shared;
    for (const IndexRow& child : child_spans(entry_name(span.file).value())) {
      const bool is_next = i + 1 < spans.size() && entry_name(spans[i + 1].file) == child.name;
      if (!is_next && child.start <= span.shared && child.start < limit)
        last = std::max(last, child.start);
    }
  }
  return last;
}

// Of a conversation's branches, only the latest is returned. A path counts as such a branch if it
// adds less than a sixteenth to what it shares with a path that was already chosen.
std::vector<Tokens> FolderLookup::recent_paths(Key root, Position room) const {
  // List all spans, each with its parent's index. A tip is a span that no other continues from its
  // end.
  std::vector<std::pair<IndexRow, std::optional<std::size_t>>> spans;
  for (const IndexRow& row : first_spans(root)) spans.emplace_back(row, std::nullopt);
  std::priority_queue<std::tuple<std::int64_t, Position, std::size_t>> tips;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const IndexRow span = spans[i].first;
    const std::vector<IndexRow> later = child_spans(span.name);
    if (later.empty() || later.back().start < span.to) tips.emplace(span.used, span.to, i);
    for (const IndexRow& row : later) {
      if (row.start > span.start) spans.emplace_back(row, i);  // a damaged index may have cycles
    }
  }
  std::vector<Tokens> paths;
  // Take the tips in order of last use, and collect each one's tokens from the end backwards.
  for (; !tips.empty() && room > 0; tips.pop()) {
    auto [used, end, tip] = tips.top();
    Tokens tokens(end);
    for (std::optional next = tip; next; next = spans[*next].second) {
      const IndexRow& row = spans[*next].first;
      const Tokens own = span_named(row.name).value().second;
      std::copy_n(own.begin(), std::min(length(own), end - row.start), tokens.begin() + row.start);
      end = row.start;
    }
    Position shared = 0;
    for (const Tokens& path : paths) shared = std::max(shared, common_prefix(path, tokens));
    if (length(tokens) - shared < shared / 16) continue;
    room -= length(tokens) - shared;
    tokens.resize(length(tokens) + std::min(room, 0));
    paths.push_back(std::move(tokens));
  }
  return paths;
}

std::vector<Tokens> FolderLookup::branches(Key root, TokenView tokens, Position keep) const {
  const Chain chain = find(root, tokens);
  const auto first = std::ranges::upper_bound(chain.spans, keep, {}, &Located::shared);
  std::vector<Tokens> paths;
  std::vector<std::pair<Key, Tokens>> todo;  // spans to visit, with the tokens before each
  if (first != chain.spans.end())
    todo.emplace_back(entry_name(first->file).value(),
                      Tokens(tokens.begin(), tokens.begin() + first->entry.start));
  while (!todo.empty()) {
    auto [name, path] = std::move(todo.back());
    todo.pop_back();
    const auto [span, own] = span_named(name).value();
    path.insert(path.end(), own.begin(), own.end());
    bool is_tip = true;
    for (const IndexRow& row : child_spans(name)) {
      if (row.start <= std::max(keep, span.start) || row.start > length(path)) continue;
      todo.emplace_back(row.name, Tokens(path.begin(), path.begin() + row.start));
      is_tip &= row.start < length(path);
    }
    if (is_tip) paths.push_back(std::move(path));
  }
  return paths;
}

TreeSnapshot FolderLookup::snapshot(Key root) const {
  std::vector<std::pair<IndexRow, std::optional<std::size_t>>> todo;
  for (const IndexRow& row : first_spans(root)) todo.emplace_back(row, std::nullopt);
  TreeSnapshot snapshot;
  while (!todo.empty() && snapshot.size() < kMostSnapshotNodes) {
    const auto [span, parent] = todo.back();
    todo.pop_back();
    for (const IndexRow& row : child_spans(span.name)) todo.emplace_back(row, snapshot.size());
    snapshot.push_back({parent, span.start, span.to, Tier::kDisk});
    for (const IndexRow& row : child_checkpoints(span.name))
      snapshot.back().checkpoints.push_back(row.to);
  }
  return snapshot;
}

// The first spans of this root's paths, with the most recently used last. The first spans of all
// roots hang from zero, and a row does not name its root. So each span's name is computed again
// from this root and the span's first token, and compared.
std::vector<IndexRow> FolderLookup::first_spans(Key root) const {
  std::vector<IndexRow> rows = child_spans({});
  std::ranges::sort(rows, std::greater(), &IndexRow::used);
  rows.resize(std::min(rows.size(), kMostSnapshotNodes));
  std::erase_if(rows, [&](const IndexRow& row) {
    const auto span = span_named(row.name);
    std::vector<Key> keys;
    if (span) extend_keys(keys, slice(span->second, 0, 1));
    return !span || span_name(root, keys.back()) != row.name;
  });
  std::ranges::reverse(rows);
  return rows;
}

std::vector<IndexRow> FolderLookup::child_spans(Key name) const {
  return index_.use([&](Index& index) { return index.children(name, /*checkpoints=*/false); });
}

std::vector<IndexRow> FolderLookup::child_checkpoints(Key name) const {
  return index_.use([&](Index& index) { return index.children(name, /*checkpoints=*/true); });
}

std::optional<std::pair<IndexRow, Tokens>> FolderLookup::span_named(Key name) const {
  return index_.use([&](Index& index) { return index.span(name); });
}

}  // namespace reprise::storage
