#include "scheduler/cache/fetch_plan.h"

#include <algorithm>
#include <functional>

#include "storage/s3/bucket.h"

namespace reprise::scheduler {

using storage::Located;

Position resumable(const storage::Chain& chain, const StateShape& shape, Position limit,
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

void fit_first_spans(cache::Plan& plan, const storage::Chain& chain, Position context) {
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

std::vector<Located> entries_to_fetch(const storage::Chain& chain, const StateShape& shape,
                                      const cache::Plan& plan) {
  std::vector<Located> entries;
  for (Position at = plan.loaded; const Located& span : chain.spans) {
    if (at >= plan.resume) break;
    // Where spans are only tokens, the disk's index has compared them, but the bucket only names.
    if (span.shared > at && (shape.has_spans() || span.is_in_bucket())) entries.push_back(span);
    at = std::max(at, span.shared);
  }
  const auto checkpoint = std::ranges::find(chain.checkpoints, plan.resume, &Located::to);
  if (checkpoint != chain.checkpoints.end()) entries.push_back(*checkpoint);
  return entries;
}

bool downloads(const storage::Chain& chain, const cache::Plan& plan) {
  return std::ranges::any_of(entries_to_fetch(chain, {}, plan), &Located::is_in_bucket);
}

std::size_t total_bytes(std::span<const Located> entries) {
  std::size_t bytes = 0;
  for (const Located& located : entries) bytes += located.entry.payload_bytes;
  return bytes;
}

bool beats_reading(std::span<const Located> entries, Position tokens, const CostModel& costs) {
  double seconds = 0;
  for (const Located& located : entries) {
    const Estimate& byte = located.is_in_bucket() ? costs.bucket_byte : costs.fetched_byte;
    if (byte.is_settled())
      seconds += static_cast<double>(located.entry.payload_bytes) * byte.value();
  }
  return !costs.prompt_token.is_settled() || seconds < tokens * costs.prompt_token.value();
}

// A new turn of a conversation that is here is mostly new to the bucket too.
bool is_worth_asking(Position prompt, Position resume, Position micro_batch) {
  constexpr Position kFew = 64;
  return prompt - resume > std::min(std::max(resume / 2, kFew), micro_batch);
}

void drop_bucket(storage::Chain& chain) {
  std::erase_if(chain.spans, std::mem_fn(&Located::is_in_bucket));
  std::erase_if(chain.checkpoints, [&](const Located& checkpoint) {
    return checkpoint.is_in_bucket() || checkpoint.to > chain.covered();
  });
}

void drop_from(storage::Chain& chain, const Located& failed) {
  if (failed.is_in_bucket() && failed.bucket->is_down()) drop_bucket(chain);
  if (!failed.entry.is_checkpoint) {
    std::erase_if(chain.spans, [&](const Located& span) { return span.shared >= failed.shared; });
  }
  std::erase_if(chain.checkpoints, [&](const Located& checkpoint) {
    return checkpoint.to > chain.covered() || checkpoint.file == failed.file;
  });
}

}  // namespace reprise::scheduler
