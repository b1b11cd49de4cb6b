#include "scheduler/cache/write_back.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/image.h"
#include "scheduler/cache/transit.h"

namespace reprise::scheduler {
namespace {

using cache::Mark;
using std::chrono::milliseconds;

constexpr milliseconds kReplyDelay{900};  // leaves the disk a second of the two that are promised
constexpr milliseconds kStoppingPatience{60'000};
constexpr std::size_t kMostIdlePaths = 32;

// The distance down to the last of `positions` that is not above `position`, or to 0.
Position gap_below(const std::set<Position>& positions, Position position) {
  const auto above = positions.upper_bound(position);
  return position - (above == positions.begin() ? 0 : *std::prev(above));
}

Tokens first(const Tokens& tokens, Position count) {
  return {tokens.begin(), tokens.begin() + count};
}

}  // namespace

WriteBack::WriteBack(engine::Engine& engine, storage::BufferPool& pool, storage::Disk& disk)
    : engine_(engine), pool_(pool), disk_(disk), most_queued_(most_queued(engine.shape())) {}

void WriteBack::follow(SequenceId sequence, TokenView tokens, Scope scope,
                       const storage::Chain& chain) {
  Path next{.tokens = {tokens.begin(), tokens.end()},
            .scope = scope,
            .sequence = sequence,
            .covered = chain.covered_on_disk(),
            .in_bucket = chain.in_bucket,
            .refused = std::make_shared<std::atomic<bool>>()};
  for (const storage::Located& checkpoint : chain.checkpoints) {
    if (!checkpoint.is_in_bucket()) next.written.insert(checkpoint.to);
  }
  for (auto path = paths_.begin(); path != paths_.end();) {
    const Position shared = path->shares(tokens, scope);
    if (path->sequence == sequence) path->sequence.reset();
    if (path->last_write > chain.as_of && !*path->refused) {  // too recent for the chain to have
      next.covered = std::max(next.covered, std::min(shared, path->covered));
      next.written.insert(path->written.begin(), path->written.upper_bound(shared));
      next.last_write = std::max(next.last_write, path->last_write);
    }
    next.wanted = std::max(next.wanted, std::min(shared, path->wanted));
    const bool is_continued = shared == length(path->tokens) && !path->sequence;
    if (is_continued) next.held.merge(path->held);
    path = is_continued ? paths_.erase(path) : std::next(path);
  }
  paths_.push_front(std::move(next));

  if (paths_.size() <= kMostIdlePaths + engine_.sequences()) return;
  const auto oldest =
      std::find_if(paths_.rbegin(), paths_.rend(), [](const Path& path) { return !path.sequence; });
  while (!oldest->held.empty()) write_checkpoint(*oldest, oldest->held.begin()->first, spacing());
  paths_.erase(std::next(oldest).base());
}

void WriteBack::extend(SequenceId sequence, Position from, TokenView tokens) {
  Path* path = path_of(sequence);
  if (path == nullptr) return;
  const TokenView added = tokens.subspan(std::min(length(tokens), length(path->tokens) - from));
  path->tokens.insert(path->tokens.end(), added.begin(), added.end());
}

void WriteBack::offer(SequenceId sequence, Position position, Mark mark, bool is_in_ram,
                      const std::function<storage::Buffer()>& copy) {
  Path* path = path_of(sequence);
  if (path == nullptr || *path->refused) return;
  const Position gap = gap_below(path->written, position);
  if (gap <= cache::kNearby) return;

  std::optional<Clock::time_point> due = outdate(*path, mark);
  const auto by = [&](Clock::time_point time) { due = std::min(due.value_or(time), time); };
  // The next turn resumes at the reply's end or, if the template rewrites the reply, at the turn's.
  // A retry resumes at the prompt's end, and can spare it if another checkpoint is close.
  const bool is_far = gap >= engine_.micro_batch();
  if (mark == Mark::kReplyEnd || mark == Mark::kTurn || (mark == Mark::kPromptEnd && is_far)) {
    by(Clock::now() + (disk_.has_bucket() ? milliseconds(0) : kReplyDelay));
  }
  const bool may_be_grid = mark == Mark::kGrid || mark == Mark::kReplyEnd;
  if (mark == Mark::kSystemEnd ||
      (may_be_grid && gap >= cache::disk_step(engine_.shape(), position))) {
    by(Clock::now());
  }
  if (!due && !is_in_ram && mark == Mark::kGrid) return;
  if (due) path->wanted = std::max(path->wanted, position);

  // After a very short reply, the checkpoint just below serves for both a retry and the next turn.
  const auto nearby = path->held.lower_bound(position - cache::kNearby);
  const bool is_served = nearby != path->held.end() && nearby->first <= position;
  Held& held =
      is_served ? nearby->second : path->held.emplace(position, Held{mark, copy()}).first->second;
  take_over(*path, position, held);
  if (held.due) by(*held.due);
  held.due = due;
  if (cache::is_landmark(held.mark)) return;
  held.mark = held.mark == Mark::kReplyEnd ? mark : std::max(held.mark, mark);
}

// A second holder of one buffer would hide that RAM has dropped it.
void WriteBack::take_over(const Path& path, Position position, Held& held) {
  for (Path& other : paths_) {
    const auto twin = other.held.find(position);
    if (&other == &path || twin == other.held.end()) continue;
    if (twin->second.buffer.data != held.buffer.data) continue;
    if (!held.due) held.due = twin->second.due;
    held.mark = std::max(held.mark, twin->second.mark);
    other.held.erase(twin);
  }
}

// A later turn takes over an earlier one's mark, and its deadline, which this returns.
std::optional<WriteBack::Clock::time_point> WriteBack::outdate(Path& path, Mark mark) {
  std::optional<Clock::time_point> due;
  if (mark == Mark::kGrid || cache::is_landmark(mark)) return due;
  for (auto& [position, held] : path.held) {
    if (held.mark != mark || (held.due && *held.due <= Clock::now())) continue;
    held.mark = Mark::kGrid;
    if (held.due) due = std::exchange(held.due, std::nullopt);
  }
  return due;
}

void WriteBack::settle(SequenceId sequence) {
  if (Path* path = path_of(sequence)) path->wanted = engine_.length(sequence);
}

void WriteBack::leave(SequenceId sequence) {
  Path* path = path_of(sequence);
  if (path == nullptr) return;
  settle(sequence);
  flush_spans(*path);
  path->sequence.reset();
}

void WriteBack::erase(TokenView tokens, Scope scope) {
  std::erase_if(paths_, [&](const Path& path) {
    return !path.sequence && path.shares(tokens, scope) == length(tokens);
  });
  disk_.erase({tokens.begin(), tokens.end()}, scope);
}

bool WriteBack::step() {
  const auto path =
      std::ranges::find_if(paths_, [&](const Path& one) { return has_span_to_write(one); });
  const bool copies = path != paths_.end() && disk_.wait_for_queue(most_queued_, {});
  if (copies) write_span(*path);
  write_due(0);
  spill();
  return copies;
}

void WriteBack::write_due(double seconds) {
  const auto horizon = Clock::now() + std::chrono::duration<double>(seconds);
  for (Path& path : paths_) {
    for (auto next = path.held.begin(); next != path.held.end();) {
      const auto& [position, held] = *next++;
      if (!held.due || *held.due > horizon) continue;
      while (position > path.covered && has_span_to_write(path) &&
             disk_.wait_for_queue(most_queued_, {})) {
        write_span(path);
      }
      const bool spans_are_coming = position > path.covered && path.sequence && !*path.refused;
      if (spans_are_coming || !disk_.wait_for_queue(most_queued_, {})) break;
      write_checkpoint(path, position, spacing());
    }
  }
}

void WriteBack::spill() {
  for (Path& path : paths_) {
    for (auto next = path.held.begin(); next != path.held.end();) {
      const auto& [position, held] = *next++;
      if (held.buffer.data.use_count() > 1) continue;
      const bool only_thinned = held.mark == Mark::kGrid && !held.due;
      write_checkpoint(path, position, std::max(spacing(), only_thinned ? kSpanTokens - 1 : 0));
    }
  }
}

bool WriteBack::has_written_more(TokenView tokens, Scope scope, const storage::Chain& chain,
                                 Position resume) const {
  return std::ranges::any_of(paths_, [&](const Path& path) {
    if (path.last_write <= chain.as_of) return false;
    Position reach = std::min({path.shares(tokens, scope), length(tokens) - 1, path.covered});
    if (engine_.shape().has_checkpoints()) reach -= gap_below(path.written, reach);
    return reach > resume + cache::kNearby;
  });
}

bool WriteBack::is_waiting() const {
  const auto has_deadline = [](const auto& entry) { return entry.second.due.has_value(); };
  return std::ranges::any_of(paths_, [&](const Path& path) {
    return has_span_to_write(path) || std::ranges::any_of(path.held, has_deadline);
  });
}

void WriteBack::finish() {
  patience_ = kStoppingPatience;
  disk_.wait_for_queue(0, patience_);
  for (Path& path : paths_) {
    path.wanted = length(path.tokens);
    flush_spans(path);
  }
  for (const Mark least : {Mark::kReplyEnd, Mark::kPromptEnd, Mark::kGrid}) {
    for (Path& path : paths_) {
      for (auto next = path.held.begin(); next != path.held.end();) {
        const auto& [position, held] = *next++;
        if (held.mark < least) continue;
        Position least_gap = held.mark == Mark::kReplyEnd ? 0 : spacing();
        if (held.mark == Mark::kGrid) least_gap = std::max(least_gap, engine_.micro_batch() - 1);
        write_checkpoint(path, position, least_gap);
      }
    }
  }
}

WriteBack::Path* WriteBack::path_of(SequenceId sequence) {
  const auto path = std::ranges::find(paths_, std::optional(sequence), &Path::sequence);
  return path == paths_.end() ? nullptr : &*path;
}

bool WriteBack::has_span_to_write(const Path& path) const {
  if (!path.sequence || *path.refused || engine_.is_restoring(*path.sequence)) return false;
  const Position unwritten = engine_.length(*path.sequence) - path.covered;
  return unwritten >= kSpanTokens || (unwritten > 0 && path.wanted > path.covered);
}

void WriteBack::write_span(Path& path) {
  const SequenceId sequence = path.sequence.value();
  const Position from = path.covered;
  Position to = std::min(from + kSpanTokens, engine_.length(sequence));
  if (from < path.in_bucket) to = std::min(to, path.in_bucket);
  to = span_end(path.tokens, from, to);
  try {
    path.last_write = disk_.write({.from = from,
                                   .path = first(path.tokens, to),
                                   .payload = copy_span(engine_, pool_, sequence, from, to),
                                   .scope = path.scope},
                                  path.refused);
  } catch (const std::exception& error) {
    disk_.report(error.what());
    *path.refused = true;
    return;
  }
  for (Path& other : paths_) {  // this one too
    const Position shared = other.shares(slice(path.tokens, 0, to), path.scope);
    if (shared <= other.covered) continue;
    other.covered = shared;
    other.last_write = path.last_write;
  }
}

// The engine waits for a disk that is working, but not again for one that has kept it waiting.
bool WriteBack::wait_for_room() {
  const bool waits = !is_behind_ && disk_.is_ready();
  const bool was_behind = is_behind_;
  is_behind_ = !disk_.wait_for_queue(most_queued_, waits ? patience_ : milliseconds(0));
  if (is_behind_ && !was_behind) disk_.report("the disk is too slow to keep all state");
  return !is_behind_;
}

void WriteBack::flush_spans(Path& path) {
  while (has_span_to_write(path) && wait_for_room()) write_span(path);
}

// Lets it go either way.
void WriteBack::write_checkpoint(Path& path, Position position, Position least_gap) {
  Held held = std::move(path.held.extract(position).mapped());
  if (gap_below(path.written, position) <= least_gap) return;
  path.wanted = std::max(path.wanted, position);
  if (position > path.covered) flush_spans(path);
  if (position > path.covered || !wait_for_room()) return;
  path.last_write = disk_.write({.is_checkpoint = true,
                                 .is_landmark = cache::is_landmark(held.mark),
                                 .path = first(path.tokens, position),
                                 .payload = std::move(held.buffer),
                                 .is_spare = held.mark == Mark::kGrid && !held.due,
                                 .scope = path.scope},
                                nullptr);
  for (Path& other : paths_) {  // this one too
    if (other.shares(path.tokens, path.scope) < position) continue;
    other.written.insert(position);
    other.last_write = path.last_write;
  }
}

Position WriteBack::spacing() const {
  return cache::disk_spacing(engine_.shape(), disk_.share_of_writes_left());
}

}  // namespace reprise::scheduler
