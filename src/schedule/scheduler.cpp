#include "schedule/scheduler.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "engine/model.h"
#include "schedule/loop.h"

namespace reprise::schedule {
namespace {

Error stopping() {
  return {Error::Kind::kUnavailable, "the server is stopping"};
}

}  // namespace

class Scheduler::Impl {
 public:
  Impl(const engine::Model& model, const SchedulerOptions& options)
      : vocabulary_(model.vocabulary()),
        loop_(model, options),
        context_(loop_.engine().context()),
        thread_([this] { run(); }) {}

  Reply submit(Request request) {
    auto job = std::make_unique<Job>(std::move(request), vocabulary_, context_);
    Reply reply(job->channel());
    const std::scoped_lock lock(mutex_);
    if (stopped_) throw stopping();
    inbox_.push_back(std::move(job));
    changed_.notify_one();
    return reply;
  }

  void stop() {
    {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
    }
    changed_.notify_one();
    std::call_once(joined_, [this] { thread_.join(); });
  }

  Position context() const { return context_; }

 private:
  void run() {
    for (bool busy = false; take_inbox(busy);) {
      try {
        busy = loop_.step();
      } catch (const std::exception& error) {  // such as running out of memory
        spdlog::error("failing all open requests: {}", error.what());
        loop_.fail_all(Error::failed(error.what()));
      }
    }
    loop_.fail_all(stopping());
  }

  // Sleeps unless `busy`. False once stopped.
  bool take_inbox(bool busy) {
    std::unique_lock lock(mutex_);
    if (!busy) changed_.wait(lock, [this] { return stopped_ || !inbox_.empty(); });
    auto jobs = std::exchange(inbox_, {});
    const bool goes_on = !stopped_;
    lock.unlock();
    for (auto& job : jobs) loop_.add(std::move(job));
    return goes_on;
  }

  const engine::Vocabulary& vocabulary_;
  Loop loop_;
  Position context_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::unique_ptr<Job>> inbox_;
  bool stopped_ = false;
  std::once_flag joined_;
  std::thread thread_;  // last, so that it starts after the rest is built
};

Scheduler::Scheduler(const engine::Model& model, const SchedulerOptions& options)
    : impl_(std::make_unique<Impl>(model, options)) {}

Scheduler::~Scheduler() {
  impl_->stop();
}

Reply Scheduler::submit(Request request) {
  return impl_->submit(std::move(request));
}

void Scheduler::stop() {
  impl_->stop();
}

Position Scheduler::context() const {
  return impl_->context();
}

}  // namespace reprise::schedule
