#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace reprise {

// Runs tasks in the order of their arrival. Any thread may call it. Destroying it finishes them.
class ThreadPool {
 public:
  // `on_done` is called after each task, when its future is ready.
  explicit ThreadPool(std::size_t threads, const std::function<void()>& on_done = [] {}) {
    while (threads_.size() < threads) {
      threads_.emplace_back([this, on_done](const std::stop_token& stop) {
        while (run_next(stop)) on_done();
      });
    }
  }

  // Unlike std::async's, the future does not wait when it is destroyed. `work` is destroyed on the
  // pool's thread.
  template <typename Work>
  auto submit(Work work) {
    std::packaged_task task([work = std::move(work)]() mutable { return Work(std::move(work))(); });
    auto result = task.get_future();
    const std::scoped_lock lock(mutex_);
    tasks_.emplace_back(std::move(task));
    changed_.notify_one();
    return result;
  }

  // Finishes the tasks that are queued and ends the threads, as the destructor does.
  void join() { threads_.clear(); }

 private:
  bool run_next(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [this] { return !tasks_.empty(); })) return false;
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

template <typename Future>
bool is_ready(const Future& future, std::chrono::milliseconds timeout = {}) {
  return future.valid() && future.wait_for(timeout) == std::future_status::ready;
}

}  // namespace reprise
