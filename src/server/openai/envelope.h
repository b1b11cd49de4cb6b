#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/http/field.h"
#include "server/protocol/reply_json.h"
#include "server/server.h"

namespace reprise::server {

// What OpenAI's chats and completions put around a choice.
class Envelope {
 public:
  struct Names {
    const char* id_prefix;
    const char* document;  // the values of `object`
    const char* chunk;
  };

  // What the choices of one request share.
  struct SharedState {
    SharedState(const Field& body, const Names& its_names, std::size_t prompts);

    Names names;
    std::string id;
    std::int64_t created;
    std::size_t choices_per_prompt;  // choices for a prompt
    std::size_t next_index = 0;
    std::size_t unfinished;  // choices that have not ended
    // Of those that have. A prompt counts once.
    Position prompt_tokens = 0;
    Position cached_tokens = 0;
    int completion_tokens = 0;
  };

  // For the answer's next choice.
  Envelope(const Service& service, const Field& body, const scheduler::Request& request,
           std::shared_ptr<SharedState> shared);

  // `choice` has only the protocol's own members, such as `delta` or `text`, and at the end
  // `finish_reason`.
  std::string event(Json choice, const Output& output) const;
  std::string last_events(Json choice, const ReplyOutcome& finished) const;
  Json document(Json choice, const Output& output, const ReplyOutcome& finished) const;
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
