#pragma once

#include <array>
#include <atomic>

#include "engine/model/model.h"
#include "scheduler/batch_runner.h"
#include "scheduler/idle_prefill.h"
#include "scheduler/options.h"

namespace reprise::scheduler {

// Continuous batching: admit, step, finish. It has no thread of its own, and one at a time calls
// it.
class Scheduler {
 public:
  Scheduler(const engine::Model& model, const SchedulerOptions& options,
            const Clock& clock = kSteadyClock);

  void add(std::unique_ptr<RequestState> request);
  // As EngineClient::expect.
  void expect(Request request, std::uint64_t erasures = 0);
  // How much of a conversation others have too, the running ones included.
  // `first` is as a Slot's.
  cache::PrefixCache::Sharing sharing(TokenView tokens, Scope scope, std::optional<Position> first);
  // Removes it from the engine, RAM and the tree, above `keep` or what is shared if that is more.
  // Returns where it did.
  Position erase(TokenView tokens, Scope scope, Position keep, std::optional<Position> first = {});
  // Counts an erasure by this caller, as clear() does for all.
  void count_erasure(Scope caller) { ++erasures_.at(caller.low % erasures_.size()); }
  // Removes all that is not running.
  void clear();
  // Does at most one micro-batch or one image, beside a few copies.
  Pause step();
  // Whether it waits for another thread, which will wake the inbox.
  bool awaits_others() const { return awaits_others_; }
  // After step() has thrown: ends every request with this error, and empties the sequences.
  void recover(const Error& error);
  // Ends every request with this error, and queues what the disk lacks.
  void stop(const Error& error);
  // Brings the board up to date.
  std::pair<std::size_t, std::int64_t> tree_version();
  Pause seconds_to_draw();
  void publish();

  const engine::Engine& engine() const { return engine_; }
  CacheController& controller() { return controller_; }
  RequestQueue& queue() { return queue_; }
  // Any thread may use these. There may be no store.
  Inbox& inbox() { return inbox_; }
  Status status();
  std::uint64_t erasures(Scope caller) const { return erasures_.at(caller.low % erasures_.size()); }
  storage::ModelFingerprint& fingerprint() { return fingerprint_; }
  storage::TieredStore* store() { return store_.get(); }

 private:
  void step_replies(Batch replies);
  bool waits_for_image(RunningRequest& running);
  Position next_batch(RunningRequest& prefilling, bool others_wait) const;
  Position longest_batch(bool others_wait) const;
  void drop_dear_cuts(RunningRequest& prefilling) const;
  void step_prompt(const Batch& prompts, bool others_wait);
  void remember_prefill_speed();
  void discard_non_finite_state();

  Inbox inbox_;
  // Scopes that share a count only lose a prediction now and then.
  std::array<std::atomic<std::uint64_t>, 256> erasures_{};
  StatusBoard board_;
  engine::Engine engine_;
  storage::ModelFingerprint fingerprint_;
  std::unique_ptr<storage::TieredStore> store_;
  CostModel costs_;
  Counts counts_;
  std::size_t ram_bytes_;
  CacheController controller_;
  RequestQueue queue_;
  std::optional<IdlePrefill> idle_prefill_;
  BatchRunner runner_{engine_, controller_, queue_, costs_, counts_, board_};
  ThreadPool image_decoders_;
  std::shared_ptr<const std::map<Scope, TreeSnapshot>> trees_;
  std::pair<std::size_t, std::int64_t> drawn_at_;
  Stopwatch since_drawn_;
  double noted_token_ = 0;     // the speed of prefill that the disk remembers
  double reply_credit_ = 0;    // seconds that replies may use before prompts go on
  double prompt_seconds_ = 0;  // that the last prompt batch took
  Stopwatch since_prompt_;
  bool shortest_next_ = false;
  bool awaits_others_ = false;
};

}  // namespace reprise::scheduler
