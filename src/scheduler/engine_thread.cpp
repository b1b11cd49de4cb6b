#include "scheduler/engine_thread.h"

#include <spdlog/spdlog.h>

#include <exception>
#include <utility>

namespace reprise::scheduler {
namespace {

Error stopping() {
  return {Error::Kind::kUnavailable, "the server is stopping"};
}

}  // namespace

EngineThread::EngineThread(Scheduler& scheduler)
    : scheduler_(scheduler), thread_([this] { run(); }) {}

EngineThread::~EngineThread() {
  stop();
}

Reply EngineThread::submit(std::unique_ptr<RequestState> request) {
  Reply reply(request->output());
  post(std::packaged_task<void()>(
      [this, request = std::move(request)]() mutable { scheduler_.add(std::move(request)); }));
  return reply;
}

void EngineThread::expect(Tokens tokens, Scope scope) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  inbox_.emplace_back([this, scope, tokens = std::move(tokens)]() mutable {
    scheduler_.expect(std::move(tokens), scope);
  });
  changed_.notify_one();
}

void EngineThread::post(std::packaged_task<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) throw stopping();
  inbox_.push_back(std::move(task));
  changed_.notify_one();
}

void EngineThread::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_one();
  std::call_once(joined_, [this] { thread_.join(); });
}

void EngineThread::run() {
  for (Scheduler::Pause pause; take_inbox(pause);) {
    try {
      pause = scheduler_.step();
    } catch (const std::exception& error) {  // such as running out of memory
      spdlog::error("failing all open requests: {}", error.what());
      scheduler_.queue().fail_all(Error::failed(error.what()));
      pause.reset();
    }
  }
  scheduler_.stop(stopping());
}

// False once stopped.
bool EngineThread::take_inbox(Scheduler::Pause pause) {
  std::unique_lock lock(mutex_);
  const auto has_news = [this] { return stopped_ || !inbox_.empty(); };
  if (!pause) {
    changed_.wait(lock, has_news);
  } else if (pause->count() > 0) {
    changed_.wait_for(lock, *pause, has_news);
  }
  auto tasks = std::exchange(inbox_, {});
  const bool goes_on = !stopped_;
  lock.unlock();
  for (auto& task : tasks) task();
  return goes_on;
}

}  // namespace reprise::scheduler
