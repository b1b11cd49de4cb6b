#include "scheduler/cache/write_back.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

namespace reprise::scheduler {
namespace {

using cache::Checkpoint;
using cache::CheckpointReason;
using cache::Path;
using cache::Segment;

// The tokens between the path's end and its last checkpoint that the disk has, or has refused.
Position unwritten_gap(const Path& path) {
  const auto counts = [](const cache::StoredState& one) { return one.on_disk || one.is_refused; };
  return length(path) - cache::last_stored_checkpoint(path, length(path), counts);
}

// Whether a block is unlikely to be used: either its conversation has moved to another branch, or
// an idle prefill added it and the next request did not use it.
bool is_outdated(const cache::AccessStats& use, cache::Tick now) {
  return use.is_rewritten || (use.is_predicted && use.last_used < now);
}

// Whether the conversation's next request, or a new conversation, is likely to resume at this
// checkpoint. That holds for a fork between conversations, the end of a system prompt, and any
// checkpoint whose reason the path's last request renewed.
bool is_worth_keeping(Position position, const Checkpoint& one, cache::Tick now) {
  const bool separates_conversations =
      one.reason == CheckpointReason::kFork && position < one.use.first_prompt_end;
  const bool is_current =
      one.reason >= CheckpointReason::kPromptEnd && one.renewed_at >= one.use.last_used;
  return !is_outdated(one.use, now) &&
         (separates_conversations || is_current || one.reason == CheckpointReason::kSystemEnd);
}

// The sort key for the order of writes: the ends of replies first, and then the most recently used.
auto rank(const std::pair<Segment, Checkpoint>& place) {
  return std::pair{place.second.reason != CheckpointReason::kReplyEnd, -place.second.use.last_used};
}

}  // namespace

std::size_t write_queue_limit(const StateShape& shape) {
  return std::max(kTransitAllowance / 3, shape.checkpoint_bytes + shape.span_bytes(kSpanTokens));
}

WriteMode write_mode_for(double share_of_writes_left) {
  if (share_of_writes_left <= 0) return WriteMode::kStopped;
  return share_of_writes_left < cache::kPlentyOfWrites ? WriteMode::kThinned : WriteMode::kAll;
}

WriteBack::WriteBack(cache::PrefixCache& tree, const StateShape& shape, RamTier& ram,
                     storage::TieredStore& store, const Clock& clock, Counts& counts)
    : tree_(tree), shape_(shape), ram_(ram), store_(store), clock_(clock), counts_(counts) {}

// Whether a checkpoint at the path's end should be written at once. The routine checkpoint of a
// busy conversation is never one at a reply's end, because the next prompt may rewrite that reply.
// With a bucket, the checkpoints of each turn are written too, because the next turn may reach
// another server at any moment.
bool WriteBack::is_due(const Path& path, CheckpointReason reason) const {
  if (path.back().node->use.is_predicted) return false;
  if (!shape_.has_checkpoints()) return true;
  const Position gap = unwritten_gap(path);
  const bool is_step =
      reason != CheckpointReason::kReplyEnd && gap >= cache::disk_step(shape_, length(path));
  const bool is_shared =
      store_.bucket() != nullptr &&
      (reason == CheckpointReason::kReplyEnd || reason == CheckpointReason::kTurn ||
       (reason == CheckpointReason::kPromptEnd && gap >= kSpanTokens / 4));
  return (is_step || is_shared || reason == CheckpointReason::kSystemEnd) &&
         is_far_from_written(path);
}

bool WriteBack::would_keep(const Path& path, CheckpointReason reason) const {
  return is_due(path, reason) ||
         (reason >= CheckpointReason::kPromptEnd && is_far_from_written(path));
}

// Whether the path's end is far enough from its last checkpoint on the disk to deserve another. The
// distance grows as the daily write budget runs out.
bool WriteBack::is_far_from_written(const Path& path) const {
  return unwritten_gap(path) > cache::disk_spacing(shape_, store_.folder().unspent_share());
}

void WriteBack::note_checkpoint(cache::BlockId tip, CheckpointReason reason) {
  constexpr std::size_t kMostDue = 1024;
  if (due_.size() == kMostDue) due_.pop_front();
  if (is_due(cache::path_to(tree_.find(tip)), reason)) {
    if (const DueWrite now{tip, clock_.now()}; !write(now)) due_.push_back(now);
  } else if (reason == CheckpointReason::kReplyEnd) {
    due_.push_back({tip, clock_.now() + kQuietSeconds, /*is_tip=*/true});
  }
}

void WriteBack::write_evicted(cache::Evictions evictions, const DepartingSpans& departing) {
  std::ranges::stable_sort(evictions.places, {}, rank);
  for (const auto& [place, one] : evictions.places) {
    const bool is_wanted = shape_.has_checkpoints() ? is_worth_keeping(place.to, one, tree_.now())
                                                    : !is_outdated(one.use, tree_.now());
    if (!is_wanted || place.to > place.node->end() || write(place, one, departing)) continue;
    ++counts_.blocks_dropped;
    store_.report("the disk is too slow to keep all state");
  }
}

bool WriteBack::step(bool replies_run) {
  replies_run_ = replies_run;
  take_results();
  const std::size_t sent = sent_.size();
  const auto is_unwritten = [](const Segment& one) { return !one.node->stored.on_disk; };
  for (SequenceId sequence = 0; sequence < tree_.radix().sequences(); ++sequence) {
    const Path& path = tree_.radix().held_by(sequence);
    const auto span = std::ranges::find_if(path, is_unwritten);
    const bool is_whole = path.end() - span > 1;
    if (is_whole && !span->node->use.is_predicted &&
        store_.queued_bytes() <= write_queue_limit(shape_) && !should_postpone(*span->node))
      write_span(*span, 0);
  }
  const double now = clock_.now();
  due_.remove_if([&](const DueWrite& due) {
    return due.time <= now && store_.queued_bytes() <= write_queue_limit(shape_) && write(due);
  });
  return sent_.size() > sent;
}

std::optional<double> WriteBack::seconds_to_next() const {
  std::optional<double> next;
  for (const double now = clock_.now(); const DueWrite& due : due_) {
    // An overdue write is waiting for room in the queue or for a slow span. Retry it in a second.
    const double left = due.time > now ? due.time - now : 1;
    next = std::min(next.value_or(left), left);
  }
  return next;
}

bool WriteBack::wait_for_room() {
  // A stop may take 80 seconds in all, of which the bucket's uploads need 20.
  constexpr double kLongestSeconds = 55;
  const auto left = std::chrono::duration<double>(kLongestSeconds - since_stop_.seconds());
  return left.count() > 0 &&
         store_.wait_for_queue(write_queue_limit(shape_), ceil<std::chrono::milliseconds>(left));
}

// Blocks that the disk has refused get one more try, since the error may have passed.
void WriteBack::write_all() {
  replies_run_ = false;
  since_stop_ = {};
  if (!sent_.empty()) sent_.back().is_kept.wait_for(std::chrono::seconds(10));
  take_results();
  for (const cache::BlockId span : tree_.clear_refusals()) {
    if (!shape_.has_checkpoints()) due_.push_back({span});
  }
  std::vector<std::pair<Segment, Checkpoint>> places;
  for (cache::Node* node : tree_.radix().nodes()) {
    for (const auto& [at, one] : node->checkpoints) {
      if (is_worth_keeping(at, one, tree_.now())) places.emplace_back(Segment{node, at}, one);
    }
  }
  std::ranges::stable_sort(places, {}, rank);
  for (const auto& [place, one] : std::views::reverse(places)) due_.push_front({one.id});
  while (!due_.empty() && wait_for_room()) {
    take_results();
    if (write(due_.front())) due_.pop_front();
  }
}

// A slow copy would stall the running replies, so routine writes wait until those have ended. A
// write for an evicted checkpoint does not ask, because the checkpoint would be lost.
bool WriteBack::should_postpone(const cache::Node& node) const {
  return replies_run_ && ram_.is_slow_to_save(node);
}

// Returns true if the write is done with, whether it was queued or is no longer wanted. Returns
// false if it must be tried again later.
bool WriteBack::write(const DueWrite& due) {
  const Segment place = tree_.find(due.block);
  if (place.node == nullptr) return true;
  const Checkpoint one =
      shape_.has_checkpoints()
          ? place.node->checkpoints.at(place.to)
          : Checkpoint{.reason = CheckpointReason::kReplyEnd, .use = place.node->use};
  if (due.is_tip &&
      (one.reason != CheckpointReason::kReplyEnd || is_outdated(one.use, tree_.now())))
    return true;
  const auto waits = [this](const Segment& span) {
    return !span.node->stored.on_disk && should_postpone(*span.node);
  };
  if (std::ranges::any_of(cache::path_to(place), waits)) return false;
  // After a very short reply, the checkpoint just before the reply's end is written instead. It
  // serves both a retry and the next turn.
  const auto [previous, nearby] = cache::last_checkpoint(cache::path_to(place), place.to - 1);
  const bool serves = nearby != nullptr && place.to - previous <= cache::kNearbyTokens &&
                      one.reason == CheckpointReason::kReplyEnd && ram_.contains(nearby->id);
  return serves ? write(tree_.find(nearby->id),
                        {.id = nearby->id, .reason = one.reason, .use = one.use})
                : write(place, one);
}

// Queues what a prompt needs to resume at the place: the spans that the disk lacks, and then the
// checkpoint. Returns false only if the queue has no room for all of that now.
bool WriteBack::write(Segment place, const Checkpoint& checkpoint,
                      const DepartingSpans& departing) {
  const Path path = cache::path_to(place);
  if (shape_.has_checkpoints() && (!is_far_from_written(path) || !ram_.contains(checkpoint.id)))
    return true;
  const std::size_t limit =
      write_queue_limit(shape_) +
      (checkpoint.reason == CheckpointReason::kReplyEnd ? shape_.checkpoint_bytes : 0);
  const std::int64_t age = tree_.now() - checkpoint.use.last_used;
  for (const Segment& segment : path) {
    if (segment.node->stored.on_disk) continue;
    if (store_.queued_bytes() > limit) return false;
    if (!write_span(segment, age, departing)) return true;
  }
  if (!shape_.has_checkpoints()) return true;
  if (store_.queued_bytes() > limit) return false;
  send(place, {.is_checkpoint = true,
               .is_landmark = cache::is_landmark(checkpoint.reason),
               .payload = ram_.at(checkpoint.id),
               .age = age});
  return true;
}

// Returns false if the disk has refused the span, or if its bytes cannot be had.
bool WriteBack::write_span(Segment segment, std::int64_t age, const DepartingSpans& departing) {
  const cache::Node& node = *segment.node;
  std::optional<storage::Buffer> bytes =
      node.stored.is_refused ? std::nullopt : ram_.get_or_save_span(segment, departing);
  if (bytes)
    send({segment.node, node.end()},
         {.from = node.start, .payload = std::move(*bytes), .age = age});
  return bytes.has_value();
}

// Queues one block in the store. The tree counts it as on the disk from now on, which is safe
// because a fetch waits for the queued write.
void WriteBack::send(Segment place, storage::Block block) {
  const cache::Node& node = *place.node;
  const auto checkpoint = block.is_checkpoint ? std::optional(place.to) : std::nullopt;
  block.path = cache::tokens_of(cache::path_to(place), 0, place.to);
  block.owner = node.owner;
  auto [number, is_kept] = store_.write(std::move(block));
  tree_.note_write({node.id, checkpoint}, number);
  sent_.push_back({std::move(is_kept), {node.id, checkpoint}});
}

void WriteBack::take_results() {
  for (; !sent_.empty() && is_ready(sent_.front().is_kept); sent_.pop_front()) {
    if (!sent_.front().is_kept.get()) tree_.note_refusal(sent_.front().block);
  }
  const WriteMode now = write_mode_for(store_.folder().share_of_writes_left());
  if (std::exchange(last_mode_, now) >= now) return;
  spdlog::warn("the day's --cache-write-budget is {}",
               now == WriteMode::kStopped
                   ? "spent: nothing more is saved to the disk for now"
                   : "running low: fewer checkpoints are saved, and a restart costs more prefill");
}

}  // namespace reprise::scheduler
