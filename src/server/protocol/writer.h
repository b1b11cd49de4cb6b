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

// What has been generated since the last event of a stream, or else the whole reply.
struct Output {
  std::string text;
  // The sampled tokens, with their logprobs.
  std::vector<Choice> choices;
  std::optional<scheduler::Progress> progress;  // only if the client asked for it
  scheduler::Usage usage;                       // of the request so far
  chat::Delta delta;                            // only in a chat: `text` as parsed

  // Whether nothing was generated. Such an output is a heartbeat, or only reports progress.
  bool is_idle() const { return choices.empty() && delta.empty(); }
};

// How a reply ended, with its use of the cache and its time in each phase.
struct ReplyOutcome : scheduler::Finished {
  Explanation cache;
  TimeAccount time;
};

// Formats one reply in one API's protocol. It returns text or JSON, and does no network I/O. A
// stream calls events() repeatedly, and then last_events() or error_events(). A request that does
// not stream calls document() once.
//
// An OpenReply owns it, and uses it only on the connection's thread.
class Writer {
 public:
  virtual ~Writer() = default;

  // For an idle output it must return an event with an empty delta, as a heartbeat. For an output
  // with tokens it may return "", if it holds their text back.
  virtual std::string events(const Output& output) = 0;
  virtual std::string last_events(const ReplyOutcome& finished) = 0;
  virtual std::string error_events(const Failure& failure) { return to_event(failure); }

  virtual Json document(const Output& output, const ReplyOutcome& finished) = 0;
  // Merges the documents of a request's several replies into one response.
  virtual Json join(Json documents) const { return documents; }

  // Called once the response to a finished reply has been sent, for work that the client should not
  // wait for.
  virtual void delivered() {}
  // Called last, whether or not the reply finished. A writer that stores replies stores an
  // unfinished one here. It must not throw.
  virtual void close() {}
};

}  // namespace reprise::server
