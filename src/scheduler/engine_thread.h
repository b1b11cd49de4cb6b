#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "scheduler/scheduler.h"

namespace reprise::scheduler {

// The one thread that runs the scheduler, and the way in for all others.
class EngineThread {
 public:
  // `scheduler` must outlive it.
  explicit EngineThread(Scheduler& scheduler);
  ~EngineThread();

  // These throw kUnavailable after stop().
  Reply submit(std::unique_ptr<RequestState> request);
  // Does nothing after stop().
  void expect(Request request, std::uint64_t erasures);
  // Runs `work` between two steps, and returns or throws what it does.
  template <typename Work>
  auto call(Work work) {
    std::packaged_task<decltype(work(scheduler_))()> task([&] {
      auto result = work(scheduler_);
      scheduler_.publish();
      return result;
    });
    auto result = task.get_future();
    post(std::packaged_task<void()>(std::move(task)));
    return result.get();
  }

  void stop();
  // False once it has ended, or while a step has taken ten minutes.
  bool is_alive() const;
  // Requests that it has yet to take in.
  int arriving() const { return arriving_; }

 private:
  void post(std::packaged_task<void()> task);
  void run();

  Scheduler& scheduler_;
  std::atomic<int> arriving_ = 0;
  std::atomic<double> deadline_ = std::numeric_limits<double>::infinity();  // of the step
  std::once_flag joined_;
  std::thread thread_;  // last, so that it starts after the rest is built
};

}  // namespace reprise::scheduler
