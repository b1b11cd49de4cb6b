#pragma once

#include <array>
#include <atomic>
#include <future>

#include "engine/model/model.h"
#include "scheduler/admission.h"
#include "scheduler/batch_runner.h"
#include "scheduler/idle_prefill.h"
#include "scheduler/options.h"
#include "scheduler/prefill_sizer.h"
#include "scheduler/request/reply.h"

namespace reprise::scheduler {

// The error for requests and calls that meet a scheduler which is stopping.
Error stopping_error();

// Continuous batching over one engine. Each step() admits requests, and then runs one batch: either
// a decode step of all replies, or a piece of one prompt. It owns the engine, the cache and the
// store.
//
// It has no thread of its own. EngineClient owns it and runs step() on the engine's thread, and
// tests run step() themselves. Only that thread may call it, except where a comment says otherwise.
class Scheduler {
 public:
  // Throws an Error if libllama refuses the options. `model` and `clock` must outlive it.
  Scheduler(const engine::Model& model, const SchedulerOptions& options,
            const Clock& clock = kSteadyClock);

  // Runs at most one batch or one image, beside a few copies of state. Returns how long to sleep
  // before the next step, unless the inbox is woken sooner. If it throws, call recover().
  Pause step();
  // Whether the last step left work that waits for another thread: a look-up, a fetch or an image.
  bool awaits_others() const { return awaits_others_; }
  // Empties all sequences without saving them, and ends every request with this error. Steps can go
  // on afterwards.
  void recover(const Error& error);
  // Ends every request with this error, and queues the state that is worth keeping for the disk.
  void stop(const Error& error);
  // Ends every request with this error, and saves nothing more.
  void abandon(const Error& error);

  // Takes a new request. Other threads use submit().
  void add(std::unique_ptr<RequestState> request);
  // See EngineClient::expect.
  void expect(Request request, std::uint64_t erasures = 0);

  // How much of a conversation other conversations also have, the running requests included. End
  // the idle prefill first, or it counts as one of those.
  cache::SharedPrefix shared_prefix(TokenView tokens, Scope scope,
                                    std::optional<Position> first_prompt_end) const;
  // Removes a conversation from the engine, RAM and the tree. Its first `keep` tokens stay, or its
  // shared prefix if that is longer. Returns how many stayed.
  Position erase(TokenView tokens, Scope scope, Position keep,
                 std::optional<Position> first_prompt_end = {});
  // Changes erasures() for this caller, so that predictions made before now are ignored.
  void count_erasure(Scope caller) { ++erasures_.at(caller.low % erasures_.size()); }
  // Removes all cached state but that of the running requests, and counts an erasure for everyone.
  void clear();
  // Makes status() show the present.
  void publish();

  CacheController& controller() { return controller_; }
  RequestQueue& queue() { return queue_; }
  Admission& admission() { return admission_; }

  // Any thread may call the functions from here on.

  // Starts the request's look-up, and hands it to the engine's thread. Throws kUnavailable once the
  // inbox is closed.
  Reply submit(std::unique_ptr<RequestState> request);
  // Runs `work()` on the engine's thread between two steps, and returns or throws what it does.
  // Throws kUnavailable once the inbox is closed. On the engine's own thread it would deadlock.
  template <typename Work>
  auto call(Work work) {
    std::packaged_task<decltype(work())()> task(std::move(work));
    auto result = task.get_future();
    post([&] {
      task();
      publish();
    }).get();
    return result.get();
  }
  Inbox& inbox() { return inbox_; }
  Status status();
  std::uint64_t erasures(Scope caller) const { return erasures_.at(caller.low % erasures_.size()); }
  // Other threads may ask the engine only for what never changes, such as its context.
  const engine::Engine& engine() const { return engine_; }
  const engine::Vocabulary& vocabulary() const { return engine_.model().vocabulary(); }
  storage::ModelFingerprint& fingerprint() { return fingerprint_; }
  // Null if there is no disk cache.
  storage::TieredStore* store() { return store_.get(); }

 private:
  // What one step has found to do.
  struct Schedule {
    Batch replies;                 // requests that have one token to run, and sample from it
    Batch prompts;                 // requests that have more to prefill
    bool has_copied = false;       // the step has already moved state, so more may be ready
    bool yields_to_fetch = false;  // the prompts were left out to give a fetch its share of time
    Pause idle_prefill_pause;
  };

  template <typename Task>
  std::future<void> post(Task work) {
    std::packaged_task<void()> task(std::move(work));
    std::future<void> done = task.get_future();
    if (!inbox_.post(std::move(task))) throw stopping_error();
    return done;
  }

  void receive();
  Schedule schedule();
  bool run(Schedule& next);
  void process();
  Pause pause_after(const Schedule& idle_step) const;

  bool load_fetched();
  void add_to_schedule(RunningRequest& running, Schedule& next);
  void run_replies(Batch replies);
  void run_prompt(const Batch& prompts, bool others_wait);
  void store_prefill_speed();
  void discard_non_finite_state();
  bool is_looking_up() const;
  std::pair<std::size_t, std::int64_t> tree_version() const;
  Pause seconds_to_snapshot() const;

  Inbox inbox_;
  std::atomic<int> arriving_ = 0;  // requests that are submitted, and still in the inbox
  // By a hash of the caller's scope. Scopes that share a count only lose a prediction now and then.
  std::array<std::atomic<std::uint64_t>, 256> erasures_{};
  StatusBoard board_;
  engine::Engine engine_;
  storage::ModelFingerprint fingerprint_;
  std::unique_ptr<storage::TieredStore> store_;
  CostModel costs_;
  Counts counts_;
  std::size_t ram_bytes_;
  CacheController controller_;
  SequenceAllocator allocator_{engine_, controller_, costs_, counts_};
  StoreLoader loader_;
  RequestQueue queue_;
  Admission admission_;
  std::optional<IdlePrefill> idle_prefill_;
  PrefillSizer sizer_{engine_, controller_, costs_};
  BatchRunner runner_{engine_, controller_, queue_, costs_, counts_, board_};
  ThreadPool image_decoders_;

  std::shared_ptr<const std::map<Scope, TreeSnapshot>> snapshot_;  // of the tree, for the page
  std::pair<std::size_t, std::int64_t> snapshot_version_;
  Stopwatch since_snapshot_;

  double stored_token_seconds_ = 0;  // the speed of prefill that was last written to the disk
  double reply_credit_ = 0;          // seconds that replies may use before the next prefill batch
  double prompt_seconds_ = 0;        // how long the last prefill batch took
  Stopwatch since_prompt_;           // since that batch ended
  bool took_shortest_ = false;       // that batch was for the shortest prompt, not the oldest
  bool awaits_others_ = false;
};

}  // namespace reprise::scheduler
