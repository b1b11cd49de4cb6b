#pragma once

#include <httplib.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <system_error>
#include <utility>

namespace reprise::server {

// A thread for each connection. A request holds its thread while it waits in the scheduler's queue,
// so with httplib's pool a long queue would leave none for /health. Only the listening thread calls
// it.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  // Up to `kept` threads stay for the next connections when theirs has ended.
  explicit ConnectionThreads(std::size_t kept) : kept_(kept) {}

  bool enqueue(std::function<void()> serve) override {
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    const std::scoped_lock lock(mutex_);
    if (idle_ == 0 && threads_.size() >= kMostConnections) return false;
    try {
      if (idle_ == 0) {
        threads_.push_back(std::async(std::launch::async, [this] { work(); }));
      } else {
        --idle_;
      }
    } catch (const std::system_error&) {
      return false;  // httplib closes the connection
    }
    connections_.push_back(std::move(serve));
    changed_.notify_one();
    return true;
  }

  void shutdown() override {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    threads_.clear();
  }

 private:
  static constexpr std::size_t kMostConnections = 2048;  // so that the cache can still open files

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return stopping_ || !connections_.empty(); });
      if (connections_.empty()) return;
      const std::function<void()> serve = std::move(connections_.front());
      connections_.pop_front();
      lock.unlock();
      serve();
      lock.lock();
      if (idle_ >= kept_) return;
      ++idle_;
    }
  }

  std::size_t kept_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> connections_;  // each has a thread on its way
  std::size_t idle_ = 0;                           // threads that no connection counts on
  bool stopping_ = false;
  std::list<std::future<void>> threads_;  // destroying one joins it
};

}  // namespace reprise::server
