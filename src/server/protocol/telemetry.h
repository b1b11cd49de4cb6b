#pragma once

#include "base/tokens.h"
#include "server/http/field.h"
#include "server/http/json_text.h"
#include "server/protocol/writer.h"

namespace reprise::server {

// Makes llama-server's optional members `timings` and `prompt_progress` for the events of a stream,
// if the request asked for them.
class Telemetry {
 public:
  Telemetry(const Field& body, Position prompt_size)
      : is_timed_(body["timings_per_token"].flag_or(false)), prompt_size_(prompt_size) {}

  Json of(const Output& output) const;

 private:
  bool is_timed_;
  Position prompt_size_;
};

}  // namespace reprise::server
