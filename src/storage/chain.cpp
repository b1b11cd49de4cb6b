#include "storage/chain.h"

#include <algorithm>

namespace reprise::storage {
namespace {

// The fewest that go on from `covered` as far as any do.
std::vector<Located> link_spans(std::span<const Located> entries, Position covered) {
  std::vector<Located> spans;
  for (auto next = entries.begin(); next != entries.end() && next->entry.from <= covered;) {
    const Located* best = nullptr;
    for (; next != entries.end() && next->entry.from <= covered; ++next) {
      if (next->shared > (best != nullptr ? best->shared : covered)) best = &*next;
    }
    if (best != nullptr) covered = spans.emplace_back(*best).shared;
  }
  return spans;
}

}  // namespace

std::vector<Located> Chain::between(Position from, Position resume, const StateShape& shape) const {
  std::vector<Located> entries;
  for (const Located& span : spans) {
    // Where spans are only tokens, the disk's index has compared them, but the bucket only names.
    if (from < std::min(resume, span.shared) && (shape.has_spans() || span.is_in_bucket()))
      entries.push_back(span);
    from = std::max(from, span.shared);
  }
  if (from < resume) return {};
  if (!shape.has_checkpoints()) return entries;
  const auto checkpoint = std::ranges::find(checkpoints, resume, &Located::to);
  if (checkpoint == checkpoints.end()) return {};
  entries.push_back(*checkpoint);
  return entries;
}

Position covered_by(std::span<const Located> entries, Position covered) {
  for (const Located& one : entries) {
    if (one.entry.from <= covered) covered = std::max(covered, one.shared);
  }
  return covered;
}

Chain extended(Chain chain, std::span<const Located> entries) {
  for (Located& span : link_spans(entries, chain.covered())) {
    chain.other_branch = std::move(span.other_branch);
    chain.spans.push_back(std::move(span));
  }
  for (const Located& one : entries) {
    if (!one.entry.is_checkpoint || one.to > chain.covered()) continue;
    const auto place = std::ranges::lower_bound(chain.checkpoints, one.to, {}, &Located::to);
    if (place == chain.checkpoints.end() || place->to != one.to)
      chain.checkpoints.insert(place, one);
  }
  return chain;
}

}  // namespace reprise::storage
