#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/pattern.h"

namespace reprise::chat {

inline constexpr std::size_t kDeepestValue = 100;  // whatever walks a value does so by recursion

// Turns one value into JSON as its text arrives. It reads JSON, Python's literals, and bare keys.
class LiteralParser {
 public:
  // Strings between two `raw_quote` have no escapes. It may be empty.
  explicit LiteralParser(std::string_view raw_quote = {}) : raw_quote_(raw_quote) {}

  // Moves what it is sure of from the start of `text` to the end of `json`.
  ParseStatus parse(std::string_view& text, std::string& json);

 private:
  // Each reads one part, and returns kDone if it did.
  ParseStatus parse_part(std::string_view& text, std::string& json);
  ParseStatus parse_string(std::string_view& text, std::string& json);
  ParseStatus parse_word(std::string_view& text, std::string& json);
  void begin_value(std::string& json);

  std::string_view raw_quote_;
  std::string_view quote_;  // that ends the open string
  std::string closers_;     // of the open arrays and objects
  bool comma_ = false;      // held back, since Python allows one after the last item
  bool at_key_ = false;
};

// The JSON for a text that is one literal and nothing else.
std::optional<std::string> literal_to_json(std::string_view text);

}  // namespace reprise::chat
