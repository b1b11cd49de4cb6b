#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <vector>

#include "chat/parse/reply_parser.h"
#include "scheduler/request/request.h"
#include "server/explain/explanation.h"
#include "server/http/errors.h"
#include "server/http/json_text.h"
#include "server/metrics/accounts.h"

namespace reprise::server {

// A part of a reply, or all of it.
struct Output {
  std::string text;
  std::vector<Choice> choices;
  std::optional<scheduler::Progress> progress;  // only if the client asked for it
  scheduler::Usage usage;                       // of the request so far
  chat::Delta delta;                            // only in a chat: `text` as parsed

  // Nothing new: the event is there to keep the client waiting, or for its progress.
  bool is_idle() const { return choices.empty() && delta.empty(); }
};

// How a request ended, its use of the cache, and its time.
struct ReplyOutcome : scheduler::Finished {
  Explanation cache;
  TimeAccount time;
};

// Writes one reply in one protocol: as events and then last_events or error_events, or as one
// document.
class Writer {
 public:
  virtual ~Writer() = default;

  // An idle output gives an event with an empty delta. One with a token may give none.
  virtual std::string events(const Output& output) = 0;
  virtual std::string last_events(const ReplyOutcome& finished) = 0;
  virtual std::string error_events(const Failure& failure) { return to_event(failure); }

  virtual Json document(const Output& output, const ReplyOutcome& finished) = 0;
  // One answer from the documents of a request's several replies.
  virtual Json join(Json documents) const { return documents; }

  // The client has had all of a finished reply, so nobody waits for what this does.
  virtual void delivered() {}
  // Called last, whether or not the reply finished. A writer that stores replies stores an
  // unfinished one here. It must not throw.
  virtual void close() {}
};

}  // namespace reprise::server
