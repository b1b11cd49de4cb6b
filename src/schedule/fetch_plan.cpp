#include "schedule/fetch_plan.h"

#include <algorithm>

namespace reprise::schedule {

using store::Located;

Position resumable(const store::Chain& chain, const StateShape& shape, Position limit,
                   Position context) {
  for (Position start = 0; const Located& span : chain.spans) {
    if (shape.has_spans() && start + span.to - span.entry.from > context)
      limit = std::min(limit, start);
    start = span.shared;
  }
  if (!shape.has_checkpoints()) return std::min(chain.covered(), limit);
  const auto above = std::ranges::upper_bound(chain.checkpoints, limit, {}, &Located::to);
  return above == chain.checkpoints.begin() ? 0 : std::prev(above)->to;
}

void fit_first_spans(cache::Plan& plan, const store::Chain& chain, Position context) {
  const auto fetched = std::ranges::upper_bound(chain.spans, plan.loaded, {}, &Located::shared);
  if (plan.fetches && plan.loaded < plan.resume && fetched != chain.spans.end() &&
      plan.loaded + fetched->to - fetched->entry.from > context) {
    plan.loaded = fetched == chain.spans.begin() ? 0 : std::prev(fetched)->shared;
    plan.shared = std::min(plan.shared, plan.loaded);
    std::erase_if(plan.spans, [&](const cache::Span& span) {
      return std::max(span.from, plan.shared) >= plan.loaded;
    });
  }
  if (!plan.spans.empty() && plan.shared + plan.spans[0].to - plan.spans[0].from > context) {
    plan.shared = plan.spans[0].from;
  }
}

std::vector<Located> entries_to_fetch(const store::Chain& chain, const StateShape& shape,
                                      const cache::Plan& plan) {
  std::vector<Located> entries;
  for (Position at = plan.loaded; const Located& span : chain.spans) {
    if (!shape.has_spans() || at >= plan.resume) break;
    if (span.shared > at) entries.push_back(span);
    at = std::max(at, span.shared);
  }
  const auto checkpoint = std::ranges::find(chain.checkpoints, plan.resume, &Located::to);
  if (checkpoint != chain.checkpoints.end()) entries.push_back(*checkpoint);
  return entries;
}

std::size_t total_bytes(std::span<const Located> entries) {
  std::size_t bytes = 0;
  for (const Located& located : entries) bytes += located.entry.payload_bytes;
  return bytes;
}

bool beats_reading(std::span<const Located> entries, Position tokens, const Rates& rates) {
  if (!rates.fetched_byte.is_settled() || !rates.prompt_token.is_settled()) return true;
  return static_cast<double>(total_bytes(entries)) * rates.fetched_byte.value() <
         tokens * rates.prompt_token.value();
}

void drop_from(store::Chain& chain, const Located& failed) {
  if (!failed.entry.is_checkpoint) {
    std::erase_if(chain.spans, [&](const Located& span) { return span.shared >= failed.shared; });
  }
  std::erase_if(chain.checkpoints, [&](const Located& checkpoint) {
    return checkpoint.to > chain.covered() || checkpoint.file == failed.file;
  });
}

}  // namespace reprise::schedule
