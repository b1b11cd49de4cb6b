#pragma once

#include <httplib.h>

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <system_error>
#include <utility>

namespace reprise::api {

// A thread for each connection. A request holds its thread while it waits in the scheduler's queue,
// so with httplib's pool a long queue would leave none for /health. Only the listening thread calls
// it.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    try {
      threads_.push_back(std::async(std::launch::async, std::move(serve)));
      return true;
    } catch (const std::system_error&) {
      return false;  // httplib closes the connection
    }
  }

  void shutdown() override { threads_.clear(); }

 private:
  std::list<std::future<void>> threads_;  // destroying one joins it
};

}  // namespace reprise::api
