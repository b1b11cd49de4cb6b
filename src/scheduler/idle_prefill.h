#pragma once

#include <deque>

#include "scheduler/admission.h"
#include "scheduler/inbox.h"

namespace reprise::scheduler {

// What the engine reads while no request wants it: the start of a prompt that is about to come, and
// the recent conversations that only another engine's entries hold. It runs only if what it
// displaces can be spared, and the queue ends it when a request arrives.
class IdlePrefill {
 public:
  // `store` may be null. Its outdated conversations are sought in these scopes.
  IdlePrefill(const engine::Engine& engine, RequestQueue& queue, Admission& admission,
              StoreLoader& loader, const Clock& clock, storage::TieredStore* store,
              std::span<const Scope> scopes);

  // A prompt that shares `own` tokens with it is of the same conversation.
  void expect(Request request, Position conversation_tokens);
  // A request has arrived. What was expected of its conversation is outdated.
  void note_arrival(const RequestState& request);
  // Drops those that share more than `keep` of these tokens, so that none brings back what is being
  // erased. A negative `keep` drops all.
  void forget(TokenView tokens, Scope scope, Position keep);
  // Drops all tasks.
  void clear();

  // Ends a prefill that is done, or starts one. Returns how long until it has more to do, if the
  // scheduler is idle until then.
  Pause step();
  bool is_looking_up() const { return next_ != nullptr || !outdated_.empty(); }

 private:
  struct Task {
    Request request;
    Position conversation_tokens = 0;
    bool is_predicted = false;
    int tries = 0;

    Position shares(TokenView tokens, Scope scope) const;
  };

  void take_outdated();
  void start();

  const engine::Engine& engine_;
  RequestQueue& queue_;
  Admission& admission_;
  StoreLoader& loader_;
  const Clock& clock_;
  std::deque<std::pair<Owner, std::future<std::vector<Tokens>>>> outdated_;
  std::deque<Task> todo_;               // the first is the one under way
  std::unique_ptr<RequestState> next_;  // for the first, while the disk is searched
  Stopwatch quiet_{clock_};
};

}  // namespace reprise::scheduler
