#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace reprise {

// A fixed number of threads that start tasks in the order of their arrival. Any thread may submit a
// task. An exception from a task goes to its future. The destructor waits until all queued tasks
// have run.
class ThreadPool {
 public:
  // `on_done` is called on the pool's thread after each task, when the task's future is ready.
  explicit ThreadPool(std::size_t threads, const std::function<void()>& on_done = [] {}) {
    while (threads_.size() < threads) {
      threads_.emplace_back([this, on_done](const std::stop_token& stop) {
        while (run_next(stop)) on_done();
      });
    }
  }

  // Queues `work`, and returns a future of its result. Unlike that of std::async, the future does
  // not wait when it is destroyed.
  template <typename Work>
  auto submit(Work work) {
    // The future keeps this lambda alive. So `work` is moved to a temporary, and what it holds is
    // freed on the pool's thread as soon as it has run.
    std::packaged_task task([work = std::move(work)]() mutable { return Work(std::move(work))(); });
    auto result = task.get_future();
    const std::scoped_lock lock(mutex_);
    tasks_.emplace_back(std::move(task));
    changed_.notify_one();
    return result;
  }

  // Finishes the queued tasks and ends the threads, as the destructor does. A task that is
  // submitted afterwards never runs.
  void join() { threads_.clear(); }

 private:
  // Waits for a task and runs it. Returns false once the pool is stopping and the queue is empty.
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
  std::vector<std::jthread> threads_;  // last, so that they end before the other members go
};

// Whether the future is valid and has its result, after waiting up to `timeout` for it.
template <typename Future>
bool is_ready(const Future& future, std::chrono::milliseconds timeout = {}) {
  return future.valid() && future.wait_for(timeout) == std::future_status::ready;
}

}  // namespace reprise
