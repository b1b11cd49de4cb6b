#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/http/field.h"
#include "server/protocol/telemetry.h"
#include "server/server.h"

namespace reprise::server {

// Wraps one choice in the outer JSON that OpenAI's chat and text completions have in common: the
// id, model, logprobs and usage. The writer of each choice owns one. All envelopes of a request
// update one SharedState, and are used only on the connection's thread.
class Envelope {
 public:
  struct Names {
    const char* id_prefix;
    const char* document;  // the value of `object` in a whole response
    // The value of `object` in a streamed chunk.
    const char* chunk;
  };

  // What all choices of one request share.
  struct SharedState {
    SharedState(const Field& body, const Names& its_names, std::size_t prompts);

    Names names;
    std::string id;
    std::int64_t created;
    std::size_t choices_per_prompt;
    std::size_t next_index = 0;
    std::size_t unfinished;  // choices that have not ended
    // The usage of the choices that have ended. A prompt counts once, however many choices it has.
    Position prompt_tokens = 0;
    Position cached_tokens = 0;
    int completion_tokens = 0;
  };

  // Takes the next choice's index from `shared`.
  Envelope(const Service& service, const Field& body, const scheduler::Request& request,
           std::shared_ptr<SharedState> shared);

  // These wrap `choice`, which holds only the route's own members: `delta`, `message` or `text`,
  // and at the end `finish_reason`. last_events() and document() also add the choice to the shared
  // usage.
  std::string event(Json choice, const Output& output) const;
  std::string last_events(Json choice, const ReplyOutcome& finished) const;
  Json document(Json choice, const Output& output, const ReplyOutcome& finished) const;
  // Merges the documents of all choices into one response.
  static Json join(Json documents);

  bool has_logprobs() const { return has_logprobs_; }

 private:
  Json wrap(const char* object, Json choice, const Output& output) const;
  void count(const ReplyOutcome& finished) const;
  void add_usage(Json& out, const ReplyOutcome& finished) const;

  const Service& service_;
  std::shared_ptr<SharedState> shared_;
  std::size_t index_;
  Position prompt_size_;
  bool has_logprobs_;
  Telemetry telemetry_;
  bool usage_chunk_;
};

}  // namespace reprise::server
