#include "schedule/fetch_plan.h"

#include <algorithm>

namespace reprise::schedule {

using store::Located;

Position resumable(const store::Chain& chain, const StateShape& shape, Position limit) {
  if (!shape.has_checkpoints()) return std::min(chain.covered(), limit);
  const auto above = std::ranges::upper_bound(chain.checkpoints, limit, {}, &Located::to);
  return above == chain.checkpoints.begin() ? 0 : std::prev(above)->to;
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
