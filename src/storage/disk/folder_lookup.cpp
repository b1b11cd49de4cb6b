// Reading a folder's index.
#include <algorithm>
#include <queue>
#include <ranges>

#include "storage/disk/folder.h"

namespace reprise::storage {

Chain Folder::find(Key root, TokenView tokens) {
  Walk walk{.root = root};
  walk_on(walk, tokens);
  return std::move(walk.chain);
}

// It is exact because spans never overlap in the index: each hangs where the longest match ended
// when it was written, and is named by its first token from there.
void Folder::walk_on(Walk& walk, TokenView tokens) {
  Chain& chain = walk.chain;
  const auto locate = [&](const IndexRow& row, Position shared) {
    const Entry entry{.is_checkpoint = row.is_checkpoint,
                      .is_landmark = row.is_landmark,
                      .root = walk.root,
                      .from_key = walk.keys[row.from],
                      .from = row.from,
                      .start = row.start,
                      .payload_bytes = row.bytes};
    return Located{.file = file_of(row.name), .entry = entry, .to = row.to, .shared = shared};
  };
  for (Position at = chain.covered(); at < length(tokens); at = chain.covered()) {
    extend_keys(walk.keys, tokens.first(at + 1));
    const Key name = span_name(walk.root, walk.keys[at + 1]);
    const auto span = with_index([&](Index& index) { return index.span(name); });
    if (!span) break;
    const auto& [row, own] = *span;
    const Position same = common_prefix(own, tokens.subspan(at));
    if (row.start != at || same == 0) throw DamagedIndex("a span is not what its name says");
    extend_keys(walk.keys, tokens.first(at + same));
    chain.spans.push_back(locate(row, at + same));
    const TokenView rest = slice(own, same, std::min(length(own), same + kExcerptTokens));
    chain.other_branch.assign(rest.begin(), rest.end());
    for (const IndexRow& one : children(name, /*checkpoints=*/true)) {
      if (one.to <= at + same && one.name == checkpoint_name(walk.root, walk.keys[one.to]))
        chain.checkpoints.push_back(locate(one, one.to));
    }
  }
}

Position Folder::last_fork(Key root, TokenView tokens, Position limit) {
  const std::vector<Located> spans = find(root, tokens).spans;
  Position last = 0;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const Located& span = spans[i];
    if (span.shared < std::min(span.to, limit)) last = span.shared;
    for (const IndexRow& child : children(name_of(span.file).value(), false)) {
      const bool is_next = i + 1 < spans.size() && name_of(spans[i + 1].file) == child.name;
      if (!is_next && child.start <= span.shared && child.start < limit)
        last = std::max(last, child.start);
    }
  }
  return last;
}

// Of a conversation's branches, only the latest is taken.
std::vector<Tokens> Folder::recent_paths(Key root, Position room) {
  std::vector<std::pair<IndexRow, std::optional<std::size_t>>> spans;  // with their parents
  for (const IndexRow& row : first_spans(root)) spans.emplace_back(row, std::nullopt);
  std::priority_queue<std::tuple<std::int64_t, Position, std::size_t>> tips;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const IndexRow span = spans[i].first;
    const std::vector<IndexRow> later = children(span.name, false);
    if (later.empty() || later.back().start < span.to) tips.emplace(span.used, span.to, i);
    for (const IndexRow& row : later) {
      if (row.start > span.start) spans.emplace_back(row, i);  // a damaged index may have cycles
    }
  }
  std::vector<Tokens> paths;
  for (; !tips.empty() && room > 0; tips.pop()) {
    auto [used, end, tip] = tips.top();
    Tokens tokens(end);
    for (std::optional next = tip; next; next = spans[*next].second) {
      const IndexRow& row = spans[*next].first;
      const Tokens own =
          with_index([&](Index& index) { return index.span(row.name); }).value().second;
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

std::vector<Tokens> Folder::branches(Key root, TokenView tokens, Position keep) {
  const Chain chain = find(root, tokens);
  const auto first = std::ranges::upper_bound(chain.spans, keep, {}, &Located::shared);
  std::vector<Tokens> paths;
  std::vector<std::pair<Key, Tokens>> todo;  // spans, with the tokens below them
  if (first != chain.spans.end())
    todo.emplace_back(name_of(first->file).value(),
                      Tokens(tokens.begin(), tokens.begin() + first->entry.start));
  while (!todo.empty()) {
    auto [name, path] = std::move(todo.back());
    todo.pop_back();
    const auto [span, own] = with_index([&](Index& index) { return index.span(name); }).value();
    path.insert(path.end(), own.begin(), own.end());
    bool is_tip = true;
    for (const IndexRow& row : children(name, false)) {
      if (row.start <= std::max(keep, span.start) || row.start > length(path)) continue;
      todo.emplace_back(row.name, Tokens(path.begin(), path.begin() + row.start));
      is_tip &= row.start < length(path);
    }
    if (is_tip) paths.push_back(std::move(path));
  }
  return paths;
}

TreeSnapshot Folder::snapshot(Key root) {
  std::vector<std::pair<IndexRow, std::optional<std::size_t>>> todo;
  for (const IndexRow& row : first_spans(root)) todo.emplace_back(row, std::nullopt);
  TreeSnapshot snapshot;
  while (!todo.empty() && snapshot.size() < kMostSnapshotNodes) {
    const auto [span, parent] = todo.back();
    todo.pop_back();
    for (const IndexRow& row : children(span.name, false)) todo.emplace_back(row, snapshot.size());
    snapshot.push_back({parent, span.start, span.to, Tier::kDisk});
    for (const IndexRow& row : children(span.name, true))
      snapshot.back().checkpoints.push_back(row.to);
  }
  return snapshot;
}

// The latest, last. A path's first span is named by its root and its first token.
std::vector<IndexRow> Folder::first_spans(Key root) {
  std::vector<IndexRow> rows = children({}, false);
  std::ranges::sort(rows, std::greater(), &IndexRow::used);
  rows.resize(std::min(rows.size(), kMostSnapshotNodes));
  std::erase_if(rows, [&](const IndexRow& row) {
    const auto span = with_index([&](Index& index) { return index.span(row.name); });
    std::vector<Key> keys;
    if (span) extend_keys(keys, slice(span->second, 0, 1));
    return !span || span_name(root, keys.back()) != row.name;
  });
  std::ranges::reverse(rows);
  return rows;
}

std::vector<IndexRow> Folder::children(Key name, bool checkpoints) {
  return with_index([&](Index& index) { return index.children(name, checkpoints); });
}

}  // namespace reprise::storage
