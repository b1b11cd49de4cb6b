#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace reprise::scheduler {

// How long to sleep, in seconds, if nothing arrives. Empty means without a limit.
using Pause = std::optional<double>;

// The queue through which other threads reach the engine's thread. They post tasks for it to run,
// or wake it when work that it waits for has finished.
//
// The scheduler owns it. Only the engine's thread calls run(), and any thread may call the rest. A
// task's exception goes to that task's future.
class Inbox {
 public:
  // Queues a task. After close() it drops the task, and returns false.
  bool post(std::packaged_task<void()> task) {
    const std::scoped_lock lock(mutex_);
    if (!is_closed_) tasks_.push_back(std::move(task));
    changed_.notify_one();
    return !is_closed_;
  }
  void wake() { raise(is_woken_); }
  void close() { raise(is_closed_); }

  // Sleeps until post(), wake() or close() has been called, or `pause` has passed. Then it runs all
  // queued tasks. Returns false if the inbox is closed.
  bool run(Pause pause) {
    std::unique_lock lock(mutex_);
    const auto has_news = [this] { return is_closed_ || is_woken_ || !tasks_.empty(); };
    if (!pause) changed_.wait(lock, has_news);
    if (pause > 0) changed_.wait_for(lock, std::chrono::duration<double>(*pause), has_news);
    is_woken_ = false;
    auto tasks = std::exchange(tasks_, {});
    const bool goes_on = !is_closed_;
    lock.unlock();
    for (auto& task : tasks) task();
    return goes_on;
  }

 private:
  void raise(bool& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::packaged_task<void()>> tasks_;
  bool is_woken_ = false;
  bool is_closed_ = false;
};

}  // namespace reprise::scheduler
