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

// Replaces httplib's fixed thread pool with a thread for each connection. A request holds its
// thread while it waits in the scheduler's queue, so with a fixed pool a long queue would leave no
// thread for /health.
//
// httplib owns it, and calls it only from the listening thread.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  // Up to `kept` idle threads wait for new connections. Any other thread ends with its connection.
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
  // The limit leaves file descriptors for the cache.
  static constexpr std::size_t kMostConnections = 2048;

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
  std::deque<std::function<void()>> connections_;  // not yet picked up; each has a thread reserved
  std::size_t idle_ = 0;                           // waiting threads that are not reserved
  bool stopping_ = false;
  std::list<std::future<void>> threads_;  // destroying one joins it
};

}  // namespace reprise::server
