#pragma once

#include <cstdint>
#include <string>

#include "server/http/field.h"
#include "server/protocol/writer.h"
#include "server/server.h"

namespace reprise::server {

// What OpenAI's chats and completions put around their one choice.
class Envelope {
 public:
  struct Names {
    const char* id_prefix;
    const char* document;  // the values of `object`
    const char* chunk;
  };

  Envelope(const Service& service, const Field& body, const scheduler::Request& request,
           const Names& names);

  // `choice` has only the protocol's own members, such as `delta` or `text`, and at the end
  // `finish_reason`.
  std::string event(Json choice, const Output& output) const;
  std::string last_events(Json choice, const Outcome& finished) const;
  Json document(Json choice, const Output& output, const Outcome& finished) const;

  bool has_logprobs() const { return has_logprobs_; }

 private:
  Json wrap(const char* object, Json choice, const Output& output) const;

  const Service& service_;
  Names names_;
  std::string id_;
  std::int64_t created_;
  Position prompt_size_;
  bool has_logprobs_;
  bool timed_;
  bool usage_chunk_;
};

}  // namespace reprise::server
