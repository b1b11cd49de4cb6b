#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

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
  void expect(Tokens tokens, Scope scope);
  // Runs `work` between two steps, and returns or throws what it does.
  template <typename Work>
  auto call(Work work) {
    std::packaged_task<decltype(work(scheduler_))()> task([&] { return work(scheduler_); });
    auto result = task.get_future();
    post(std::packaged_task<void()>(std::move(task)));
    return result.get();
  }

  void stop();

 private:
  void post(std::packaged_task<void()> task);
  void run();
  bool take_inbox(Scheduler::Pause pause);

  Scheduler& scheduler_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::packaged_task<void()>> inbox_;
  bool stopped_ = false;
  std::once_flag joined_;
  std::thread thread_;  // last, so that it starts after the rest is built
};

}  // namespace reprise::scheduler
