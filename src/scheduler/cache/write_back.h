#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "cache/policy/checkpoint_policy.h"
#include "engine/engine.h"
#include "storage/disk.h"

namespace reprise::scheduler {

// Decides what goes to the disk, and when. It copies on the engine's thread, and the disk's writes.
//
// Spans are written as they are read, once. A checkpoint can outweigh thousands of tokens, so most
// wait in RAM until it is about to drop them or the server stops, and a later turn may spare the
// write altogether. A reply's end waits only a second, and not at all if other servers
// may want it.
class WriteBack {
 public:
  WriteBack(engine::Engine& engine, storage::BufferPool& pool, storage::Disk& disk);

  // The sequence is about to hold and read `tokens`, of which the disk has `chain`.
  void follow(SequenceId sequence, TokenView tokens, Scope scope, const storage::Chain& chain);
  void extend(SequenceId sequence, Position from, TokenView tokens);
  // A checkpoint at the sequence's end. `copy` is called only if it is wanted.
  void offer(SequenceId sequence, Position position, cache::Mark mark, bool is_in_ram,
             const std::function<storage::Buffer()>& copy);
  // The sequence has stopped growing, so its last span need not wait to fill up.
  void settle(SequenceId sequence);
  // The sequence is about to lose its state. If the disk is behind, this waits a little for it.
  void leave(SequenceId sequence);
  void erase(TokenView tokens, Scope scope);

  // Queues what is due, with at most one span's copy. False if it did nothing.
  bool step();
  // Queues the checkpoints whose deadlines come within this time, as the engine is about to be
  // busy.
  void write_due(double seconds);
  // Queues those that RAM has dropped. If the disk is behind, this waits a little for it.
  void spill();
  // Whether a look-up after the queued writes would find a resumable position above `resume`.
  bool has_written_more(TokenView tokens, Scope scope, const storage::Chain& chain,
                        Position resume) const;
  // Whether step() will have work later, with no other call before.
  bool is_waiting() const;
  // Queues everything, the most valuable first.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct Held {
    cache::Mark mark = cache::Mark::kGrid;
    storage::Buffer buffer;  // shared with RAM until that drops it
    std::optional<Clock::time_point> due;
  };

  // A recent conversation, and how much of it the disk has or has been sent.
  struct Path {
    Tokens tokens;
    Scope scope;
    std::optional<SequenceId> sequence;  // that its spans can be copied from
    Position covered = 0;
    Position in_bucket = 0;  // a span ends here, so that the next is all new to the bucket
    Position wanted = 0;     // spans up to here are written even if they are short
    std::set<Position> written;
    std::map<Position, Held> held;
    std::uint64_t last_write = 0;
    storage::Disk::Refusal refused;

    Position shares(TokenView other, Scope within) const {
      return within == scope ? common_prefix(tokens, other) : 0;
    }
  };

  Path* path_of(SequenceId sequence);
  std::optional<Clock::time_point> outdate(Path& path, cache::Mark mark);
  void take_over(const Path& path, Position position, Held& held);
  bool has_span_to_write(const Path& path) const;
  void write_span(Path& path);
  bool wait_for_room();
  void write_checkpoint(Path& path, Position position, Position least_gap);
  void flush_spans(Path& path);
  Position spacing() const;

  engine::Engine& engine_;
  storage::BufferPool& pool_;
  storage::Disk& disk_;
  std::size_t most_queued_;
  std::chrono::milliseconds patience_{2000};
  bool is_behind_ = false;
  std::list<Path> paths_;  // most recently used first
};

}  // namespace reprise::scheduler
