#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "schedule/loop.h"

namespace reprise::schedule {

// The one thread that runs the loop, and the way in for all others.
class EngineThread {
 public:
  // `loop` must outlive it.
  explicit EngineThread(Loop& loop);
  ~EngineThread();

  // These throw kUnavailable after stop().
  Reply submit(std::unique_ptr<Job> job);
  // Does nothing after stop().
  void expect(Tokens tokens, Scope scope);
  // Runs `work` between two steps, and returns or throws what it does.
  template <typename Work>
  auto call(Work work) {
    std::packaged_task<decltype(work(loop_))()> task([&] { return work(loop_); });
    auto result = task.get_future();
    post(std::packaged_task<void()>(std::move(task)));
    return result.get();
  }

  void stop();

 private:
  void post(std::packaged_task<void()> task);
  void run();
  bool take_inbox(Loop::Pause pause);

  Loop& loop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::packaged_task<void()>> inbox_;
  bool stopped_ = false;
  std::once_flag joined_;
  std::thread thread_;  // last, so that it starts after the rest is built
};

}  // namespace reprise::schedule
