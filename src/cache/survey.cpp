#include "cache/survey.h"

#include <algorithm>
#include <optional>

namespace reprise::cache {
namespace {

// How likely a fresh mark is to be resumed from.
double chance(Mark mark) {
  switch (mark) {
    case Mark::kGrid:
      return 0;
    case Mark::kPromptEnd:
      return 0.2;
    case Mark::kTurn:
    case Mark::kSystemEnd:
    case Mark::kFork:
      return 0.5;
    case Mark::kReplyEnd:
      return 1;
  }
  return 0;
}

class Surveyor {
 public:
  Surveyor(const Trie& trie, const StateShape& shape, Tick now, std::span<const PieceId> pinned)
      : trie_(trie), shape_(shape), now_(now), pinned_(pinned), held_(trie.holdings()) {}

  Survey run() {
    for (const auto& [key, child] : trie_.root().children) todo_.push_back({.node = child});
    while (!todo_.empty()) {
      const Visit visit = todo_.back();
      todo_.pop_back();
      if (shape_.has_checkpoints()) {
        add_checkpoints(visit);
      } else {
        add_span_end(visit);
      }
    }
    return std::move(survey_);
  }

 private:
  struct Visit {
    Node* node = nullptr;
    std::optional<std::size_t> below;  // the last stop before the node
    std::size_t tail_bytes = 0;        // of the spans before it that serve nothing else
  };

  void add_span_end(const Visit& visit) {
    Node& node = *visit.node;
    const std::size_t index =
        add({&node, node.end()}, {.below = visit.below,
                                  .tail_bytes = weight(shape_, length(node.tokens)),
                                  .heat = heat(node.used),
                                  .fixed = held_.contains(&node) || is_pinned(node.id)});
    // A fork from the span's middle is priced from the fork on, and keeps the span from being a
    // tip.
    for (const auto& [key, child] : node.children) {
      const std::size_t fork = child->start == node.end()
                                   ? index
                                   : add({&node, child->start}, {.below = index, .fixed = true});
      todo_.push_back({child, fork});
    }
  }

  void add_checkpoints(const Visit& visit) {
    Node& node = *visit.node;
    const bool serves_one =
        !held_.contains(&node) && node.children.size() + node.checkpoints.size() == 1;
    const std::size_t tail =
        serves_one ? visit.tail_bytes + weight(shape_, length(node.tokens)) : 0;

    std::map<Position, std::optional<std::size_t>> stop_at{{node.start, visit.below}};
    const auto last_stop = [&](Position at) { return std::prev(stop_at.upper_bound(at))->second; };
    for (const auto& [position, checkpoint] : node.checkpoints) {
      const Stop stop{.below = last_stop(position),
                      .bytes = checkpoint.bytes,
                      .tail_bytes = tail,
                      .heat = heat(checkpoint.used),
                      .wanted = chance(checkpoint.mark) * heat(checkpoint.marked),
                      .fixed = is_pinned(checkpoint.id)};
      stop_at[position] = add({&node, position}, stop);
    }
    for (SequenceId sequence = 0; sequence < trie_.sequences(); ++sequence) {
      const Path& path = trie_.held_by(sequence);
      if (path.empty() || path.back().node != &node) continue;
      const Position end = length(path);
      add({&node, end}, {.below = last_stop(end), .heat = heat(node.used), .fixed = true});
    }
    for (const auto& [key, child] : node.children) {
      todo_.push_back({child, last_stop(child->start), tail});
    }
  }

  std::size_t add(Place place, Stop stop) {
    stop.position = place.position;
    survey_.stops.push_back(stop);
    survey_.places.push_back(place);
    return survey_.stops.size() - 1;
  }

  double heat(Tick then) const { return heat_after(static_cast<double>(now_ - then)); }
  bool is_pinned(PieceId id) const { return std::ranges::find(pinned_, id) != pinned_.end(); }

  const Trie& trie_;
  const StateShape& shape_;
  Tick now_;
  std::span<const PieceId> pinned_;
  Holdings held_;
  std::vector<Visit> todo_;
  Survey survey_;
};

}  // namespace

Survey survey(const Trie& trie, const StateShape& shape, Tick now,
              std::span<const PieceId> pinned) {
  return Surveyor(trie, shape, now, pinned).run();
}

}  // namespace reprise::cache
