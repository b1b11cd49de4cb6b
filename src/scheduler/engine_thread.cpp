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
  ++arriving_;
  post(std::packaged_task<void()>([this, own = std::move(request)]() mutable {
    --arriving_;
    scheduler_.add(std::move(own));
  }));
  return reply;
}

void EngineThread::expect(Request request, std::uint64_t erasures) {
  scheduler_.inbox().post(
      std::packaged_task<void()>([this, erasures, own = std::move(request)]() mutable {
        scheduler_.expect(std::move(own), erasures);
      }));
}

void EngineThread::post(std::packaged_task<void()> task) {
  if (!scheduler_.inbox().post(std::move(task))) throw stopping();
}

void EngineThread::stop() {
  scheduler_.inbox().close();
  std::call_once(joined_, [this] { thread_.join(); });
}

bool EngineThread::is_alive() const {
  return kSteadyClock.now() < deadline_;
}

void EngineThread::run() {
  constexpr double kLongestStep = 600;  // a batch of a large model on a CPU can take minutes
  try {
    for (Pause pause = 0; scheduler_.inbox().run(pause);) {
      deadline_ = kSteadyClock.now() + kLongestStep;
      try {
        pause = scheduler_.step();
      } catch (const std::exception& error) {  // such as running out of memory
        spdlog::error("failing all open requests: {}", error.what());
        scheduler_.recover(Error::failed(error.what()));
        pause = 1;
      }
      if (pause != 0) deadline_ = std::numeric_limits<double>::infinity();
    }
    scheduler_.stop(stopping());
  } catch (const std::exception& error) {
    spdlog::error("the engine has stopped: {}", error.what());
    scheduler_.inbox().close();
    scheduler_.inbox().run(0);
  }
  deadline_ = 0;
}

}  // namespace reprise::scheduler
