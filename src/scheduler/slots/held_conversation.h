#pragma once

#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "scheduler/scheduler.h"

namespace reprise::scheduler {

// Keeps a slot's conversation in a sequence, so that a slot action can copy its state. It does so
// by submitting a request that only holds. It lives on the thread of the slot action, and must not
// be used on the engine's thread.
class HeldConversation {
 public:
  // With a `number`, that slot names the conversation after the release. Without one the hold is
  // for an erase, and preempts running replies rather than wait for them. `imported` are the
  // entries of a slot file, to restore from in place of the cache.
  HeldConversation(Scheduler& scheduler, const Owner& caller, std::optional<int> number,
                   const Slot& slot, std::vector<storage::Located> imported = {})
      : scheduler_(scheduler) {
    auto state = RequestState::holding({.prompt = slot.tokens,
                                        .slot = number,
                                        .scope = caller.scope,
                                        .tenant = caller.tenant,
                                        .scales = slot.scales,
                                        .images = slot.images,
                                        .conversation = slot.conversation},
                                       scheduler.vocabulary(), scheduler.engine().context());
    state->is_urgent = !number;
    state->imported = std::move(imported);
    output_ = state->output().get();
    reply_.emplace(scheduler.submit(std::move(state)));
  }
  HeldConversation(const HeldConversation&) = delete;
  HeldConversation& operator=(const HeldConversation&) = delete;
  // Cancels the request without waiting, if release() was not reached.
  ~HeldConversation() { cancel(); }

  // Waits until all the tokens are in a sequence. Then runs `work(running)` on the engine's thread,
  // and returns its result. Throws the request's error if it has failed. The request may be
  // preempted between two calls, so its sequence may change.
  template <typename Work>
  auto use(Work work) {
    while (true) {
      auto result = scheduler_.call([&] {
        std::optional<std::invoke_result_t<Work&, const RunningRequest&>> done;
        for (const RunningRequest& running : scheduler_.queue().running()) {
          const RequestState& request = *running.request;
          if (request.output().get() == output_ && request.phase() == Phase::kHolding)
            done = work(running);
        }
        return done;
      });
      if (result) return std::move(*result);
      reply_->next(std::chrono::milliseconds(100));  // wakes at progress, and throws an error
    }
  }

  // Ends the request, and returns once its sequence is free and the status shows that.
  void release() {
    cancel();
    try {
      scheduler_.call([] {});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): stopping has ended the request too
    }
  }

 private:
  // Cancels the request, and posts a task that removes it, because a sleeping scheduler would not
  // notice the cancellation. The task runs before any later call of this thread, so a later erase
  // does not find the conversation still held.
  void cancel() {
    if (!reply_) return;
    reply_.reset();
    scheduler_.inbox().post(std::packaged_task<void()>(
        [&scheduler = scheduler_] { scheduler.queue().drop_cancelled(); }));
  }

  Scheduler& scheduler_;
  const OutputStream* output_ = nullptr;  // identifies the request among the running ones
  std::optional<Reply> reply_;
};

}  // namespace reprise::scheduler
