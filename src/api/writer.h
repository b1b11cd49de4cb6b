#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/json_text.h"
#include "schedule/request.h"

namespace reprise::api {

// A part of a reply, or all of it.
struct Output {
  std::string text;
  std::vector<Choice> choices;
  std::optional<schedule::Progress> progress;  // only if the client asked for it
};

// Writes one reply in one protocol: as events and then last_events, or as one document.
class Writer {
 public:
  virtual ~Writer() = default;

  // An output with no token gives an event with an empty delta. One with a token may give none.
  virtual std::string events(const Output& output) = 0;
  virtual std::string last_events(const schedule::Finished& finished) = 0;

  virtual Json document(const Output& output, const schedule::Finished& finished) = 0;
};

}  // namespace reprise::api
