#include <algorithm>
#include <ranges>

#include "storage/disk/folder.h"

namespace reprise::storage {
namespace {

// The index does not record roots, but a path's first span is named by its root and first token.
bool begins_path(Index& index, const Row& row, Key root) {
  const auto span = index.span(row.name);
  if (!span) return false;
  std::vector<Key> keys;
  extend_keys(keys, slice(span->second, 0, 1));
  return span_name(root, keys.back()) == row.name;
}

}  // namespace

// It lets go of the index between spans, so that it holds up no look-up.
TreeSnapshot Folder::draw(Key root) {
  std::vector<std::pair<Row, std::optional<std::size_t>>> todo;
  std::vector<Row> firsts = with_index([](Index& index) { return index.children({}, false); });
  std::ranges::sort(firsts, std::greater(), &Row::used);
  firsts.resize(std::min(firsts.size(), kMostSnapshotNodes));
  for (const Row& row : std::views::reverse(firsts)) {
    if (with_index([&](Index& index) { return begins_path(index, row, root); })) {
      todo.emplace_back(row, std::nullopt);
    }
  }

  TreeSnapshot picture;
  while (!todo.empty() && picture.size() < kMostSnapshotNodes) {
    const auto [span, parent] = todo.back();
    todo.pop_back();
    SnapshotNode node{parent, span.start, span.to, Tier::kDisk};
    with_index([&](Index& index) {
      for (const Row& row : index.children(span.name, true)) node.checkpoints.push_back(row.to);
      for (const Row& row : index.children(span.name, false))
        todo.emplace_back(row, picture.size());
    });
    picture.push_back(std::move(node));
  }
  return picture;
}

}  // namespace reprise::storage
