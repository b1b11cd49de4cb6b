#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "base/thread_pool.h"
#include "scheduler/cache/sequence_allocator.h"
#include "scheduler/request/running_request.h"

namespace reprise::scheduler {

// How far a restore from a store has got, to judge whether prefill would be quicker.
struct FetchProgress {
  Stopwatch watch;
  double timeout = 0;     // seconds: about what prefilling the same tokens would take
  std::size_t bytes = 0;  // expected in all
  std::size_t bytes_loaded = 0;
  double last_loaded = 0;  // the time on `watch` at which the last entry was loaded

  bool is_too_slow() const;
};

// Brings a request's cached state from the stores, which are the disk and the bucket. A look-up
// asks a store which entries it has for the prompt. A fetch reads those entries on other threads,
// and loads them into the request's sequence, one in each step. Neither blocks the engine's thread.
//
// A store that is slow or faulty costs only a miss. After a fault the request looks up again, a few
// times at most, and then prefills what the engine and RAM do not have.
//
// The scheduler owns it. Only the engine's thread calls it, except for the static functions.
class StoreLoader {
 public:
  struct Callbacks {
    std::function<void()> wake;                  // called on another thread when an entry is ready
    std::function<void(Producers)> note_loaded;  // told which kernels computed each loaded entry
  };

  // What one call of load_next() did, and what the caller must do with the request.
  struct FetchStep {
    enum class Result : std::uint8_t {
      kNothingReady,
      kLoadedEntry,  // more entries follow
      kRestored,     // the request can start
      kRequeue,      // the entry does not fit, or the stores are given up: preempt the request
      kLookUpAgain,  // the fetch has failed: preempt the request into Phase::kLookingUp
      kFailed,       // a slot file cannot be restored: end the request with `error`
    };
    Result result = Result::kNothingReady;
    RunningRequest* running = nullptr;
    std::optional<Error> error;
  };

  // `store` is null if there is no disk cache. Slot files can still be fetched then.
  StoreLoader(const engine::Engine& engine, CacheController& controller,
              SequenceAllocator& allocator, CostModel& costs, storage::TieredStore* store,
              Callbacks callbacks);

  const storage::TieredStore* store() const { return store_; }

  // Look-ups.

  // Asks the disk about a new request, unless the disk is stalled. Call it on the thread that built
  // the request, so that the look-up overlaps the engine's current batch.
  static void start_lookup(storage::TieredStore* store, RequestState& request);
  // Blocks for a few seconds at most, until the disk has answered. Never call it on the engine's
  // thread.
  static void wait_for_disk(const RequestState& request);

  // Starts the look-up's timeout, when the request reaches the engine's thread.
  void note_arrival(RequestState& request) const;
  // Asks the disk once the writes that are now queued have ended.
  void look_up_after_writes(RequestState& request);
  // Moves any answers that have come into the request and the tree. Returns whether there were any.
  bool take_answers(RequestState& request);
  // Takes the answers for a waiting request, and moves it from Phase::kLookingUp to kQueued once
  // nothing more is worth waiting for. Returns whether admission should consider the request again.
  bool continue_lookup(RequestState& request);
  // Searches the bucket, once for each request, if the plan leaves enough to prefill. The request
  // then returns to Phase::kLookingUp.
  void search_bucket(RequestState& request, const cache::Plan& plan);

  // Fetches.

  bool is_fetching() const { return !fetches_.empty(); }
  // Fetches take turns, so that only one fetch window of RAM is in use.
  bool must_wait_for_turn(const cache::Plan& plan) const { return plan.fetches() && is_fetching(); }
  // Says that a request has started without this tier, because the tier was measured as too slow.
  void note_skipped(Tier tier);
  // Starts to read the entries that the plan needs from a store or a slot file.
  void begin_fetch(RunningRequest& running, const cache::Plan& plan);
  // Loads the next entry if it has been read, or gives up a fetch that is too slow.
  FetchStep load_next();
  // Cancels the request's fetch, if it has one. Call it before `running` is destroyed.
  void end_fetch(const RunningRequest& running);

 private:
  struct Fetch {
    RunningRequest* running = nullptr;
    std::unique_ptr<storage::Prefetch> reader;
    Tier tier = Tier::kDisk;
    Position resume = 0;
    FetchProgress progress;
  };

  static void ask_disk(storage::TieredStore& store, RequestState& request);
  void take_disk_answer(RequestState& request);
  bool continue_disk_lookup(RequestState& request);
  double disk_timeout(const RequestState& request) const;
  double prefill_seconds(Position tokens) const;
  FetchStep load(Fetch& fetch, const storage::Prefetch::Result& fetched);
  FetchStep fail(const Fetch& fetch, const storage::Located* entry, const storage::Fault& fault);

  const engine::Engine& engine_;
  CacheController& controller_;
  SequenceAllocator& allocator_;
  CostModel& costs_;
  storage::TieredStore* store_;
  Callbacks callbacks_;
  // There is a second one only if a failed copy has turned a plan into one that fetches.
  std::list<Fetch> fetches_;
  ThreadPool disposal_{1};  // destroys each Prefetch, whose destructor waits for the disk
};

}  // namespace reprise::scheduler
