// Where a prompt resumes, and from what.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/state_shape.h"
#include "cache/index/radix_tree.h"

namespace reprise::cache {

struct Span {
  BlockId id{};
  Position from = 0;
  Position to = 0;
};

inline Span span_of(const Node& node) {
  return {node.id, node.start, node.end()};
}

struct Plan {
  Position known = 0;   // tokens of the prompt that lie on a known path
  bool forks = false;   // whether that path goes on, in another way than the prompt
  Position resume = 0;  // where reading starts, below the prompt's last token

  std::optional<SequenceId> source;   // the sequence that shares the most with the prompt
  bool continues = false;             // it is idle and ends at `resume`, so nothing is loaded
  Position shared = 0;                // the KV up to here comes from it,
  std::vector<Span> spans;            // the rest from these, each up to the start of the next,
  std::optional<BlockId> checkpoint;  // and this goes in last

  // With `fetches`, memory supplies only the spans up to `loaded`. The others, and the checkpoint,
  // come from a slower home.
  Position loaded = 0;
  bool fetches = false;

  // The piece to pin so that all of this stays.
  std::optional<BlockId> top() const {
    return checkpoint || spans.empty() ? checkpoint : spans.back().id;
  }
};

// `elsewhere` is a position, below the prompt's last token, that a slower home can restore.
Plan plan_resume(const RadixTree& trie, const StateShape& shape, TokenView prompt, Scope scope,
                 std::span<const SequenceId> idle, Position elsewhere);

}  // namespace reprise::cache
