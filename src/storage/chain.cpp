#include "storage/chain.h"

#include <algorithm>

namespace reprise::storage {
namespace {

// Chooses the fewest spans that carry the prompt on from `covered` as far as possible. At each step
// it takes the span that reaches farthest, of those that start within what is covered.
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
    // A recurrent model's spans hold only tokens. One on the disk need not be read, because the
    // index has compared its tokens. One in the bucket must be, because only its name was compared.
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
