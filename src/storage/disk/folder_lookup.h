#pragma once

#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "base/tree_snapshot.h"
#include "storage/chain.h"
#include "storage/disk/locked_index.h"

namespace reprise::storage {

// A look-up of one prompt, which can later be continued along a longer prompt.
struct PathWalk {
  Key root;
  std::vector<Key> keys{Key{}};  // element p is the key of the prompt's first p tokens
  Chain chain;                   // the entries that have been found so far
};

// Answers questions about the entries in a cache folder. It reads only the index, and changes
// nothing. The entries form trees: each hangs from the span that holds the token before its own.
// A `root` selects the trees of one model in one scope.
//
// Folder owns it. Any thread may call it, without the folder's lock. Calls block on the disk, and
// throw an Error if the index fails, or a DamagedIndex if its contents make no sense.
class FolderLookup {
 public:
  // `index` must outlive this object.
  FolderLookup(LockedIndex& index, std::filesystem::path state_folder)
      : index_(index), state_folder_(std::move(state_folder)) {}

  // The entries along the longest stored prefix of `tokens`.
  Chain find(Key root, TokenView tokens) const;
  // Goes on from the end of walk.chain, and adds the entries along the rest of `tokens`.
  void continue_walk(PathWalk& walk, TokenView tokens) const;

  // The last position before `limit` where another stored path leaves this one, or 0.
  Position last_fork(Key root, TokenView tokens, Position limit) const;
  // The tokens of the stored paths, the most recently used first. They add up to `room` tokens at
  // most, where a shared prefix counts once, so the last path may be cut short.
  std::vector<Tokens> recent_paths(Key root, Position room) const;
  // The tokens of every stored path that shares more than `keep` tokens with this one.
  std::vector<Tokens> branches(Key root, TokenView tokens, Position keep) const;
  // The root's spans and checkpoints, for the web page.
  TreeSnapshot snapshot(Key root) const;

  // The entries of one kind that hang from the span `name`, in order of position.
  std::vector<IndexRow> child_spans(Key name) const;
  std::vector<IndexRow> child_checkpoints(Key name) const;
  // The span of this name with its own tokens, if the index has it.
  std::optional<std::pair<IndexRow, Tokens>> span_named(Key name) const;

 private:
  std::vector<IndexRow> first_spans(Key root) const;

  LockedIndex& index_;
  std::filesystem::path state_folder_;
};

}  // namespace reprise::storage
