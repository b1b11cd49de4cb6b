#pragma once

#include <deque>

#include "scheduler/admission.h"
#include "scheduler/inbox.h"

namespace reprise::scheduler {

// Prefills prompts while no request is open. There are two kinds: the predicted start of a
// conversation's next prompt, and outdated conversations, which are recent ones that the disk has
// only from another version of llama.cpp. A prefill starts only if it pushes nothing useful out of
// the cache, and it is interrupted as soon as a request arrives.
//
// The scheduler owns it, and only the engine's thread calls it. No client waits for this work, so a
// task that cannot start, or that keeps failing, is dropped.
class IdlePrefill {
 public:
  // `store` may be null. Otherwise it is searched for outdated conversations in each of `scopes`.
  IdlePrefill(const engine::Engine& engine, RequestQueue& queue, Admission& admission,
              StoreLoader& loader, const Clock& clock, storage::TieredStore* store,
              std::span<const Scope> scopes);

  // Adds a predicted prompt as the first task, in place of the earlier tasks of its conversation. A
  // later prompt belongs to this conversation if it shares at least `conversation_tokens` with it.
  void expect(Request request, Position conversation_tokens);
  // Call this when a request arrives. It drops the tasks of that request's conversation, which has
  // now moved on, and restarts the delay before the next idle prefill.
  void note_arrival(const RequestState& request);
  // Drops the tasks that share more than `keep` tokens with `tokens`, so that none brings back a
  // conversation that is being erased. A negative `keep` drops all tasks.
  void forget(TokenView tokens, Scope scope, Position keep);
  // Drops all tasks.
  void clear();

  // Ends an idle prefill that is done, or starts the next one. Returns the time until it should be
  // called again, or nothing if it needs no timer.
  Pause step();
  // Whether it waits for an answer from the disk.
  bool is_looking_up() const { return looking_up_ != nullptr || !outdated_.empty(); }

 private:
  struct Task {
    Request request;
    Position conversation_tokens = 0;  // see expect()
    bool is_predicted = false;         // false for an outdated conversation
    int tries = 0;                     // how often it has been started

    // The length of the prefix that its prompt shares with `tokens`, or 0 in another scope.
    Position shares(TokenView tokens, Scope scope) const;
  };

  void take_outdated();
  void start();

  const engine::Engine& engine_;
  RequestQueue& queue_;
  Admission& admission_;
  StoreLoader& loader_;
  const Clock& clock_;
  // The unfinished searches for outdated conversations, one for each scope.
  std::deque<std::pair<Owner, std::future<std::vector<Tokens>>>> outdated_;
  std::deque<Task> todo_;                     // the front task is running, or is the next to start
  std::unique_ptr<RequestState> looking_up_;  // the front task's request, during its look-up
  Stopwatch quiet_{clock_};                   // since a request was last open
};

}  // namespace reprise::scheduler
