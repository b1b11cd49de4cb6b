#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/pattern.h"

namespace reprise::chat {

// How deeply a value may nest. The code that later walks a value is recursive, so this bounds its
// stack.
inline constexpr std::size_t kDeepestValue = 100;

// Converts one value to JSON as its text arrives. It accepts JSON, Python's literals, and keys
// without quotes. For example, `{path: 'a', 'all': True, 'n': (1,)}` becomes
// `{"path":"a","all":true,"n":[1]}`.
//
// It does not check all of JSON's syntax, so malformed text may give malformed JSON. The parsers of
// calls and arguments make one for each value. It is not thread-safe.
class LiteralParser {
 public:
  // `raw_quote` is a further kind of quote, such as Gemma's `<|"|>`, whose strings have no escapes.
  // It may be empty, and its text must outlive this.
  explicit LiteralParser(std::string_view raw_quote = {}) : raw_quote_(raw_quote) {}

  // Consumes as much of the start of `text` as is unambiguous, and appends its JSON to `json`.
  // Returns kDone when the value is complete.
  ParseStatus parse(std::string_view& text, std::string& json);

 private:
  // Each returns kDone if it consumed one part: a punctuation character or an opening quote, the
  // rest of a string, or a word.
  ParseStatus parse_part(std::string_view& text, std::string& json);
  ParseStatus parse_string(std::string_view& text, std::string& json);
  ParseStatus parse_word(std::string_view& text, std::string& json);
  void begin_value(std::string& json);

  std::string_view raw_quote_;
  std::string_view quote_;  // the quote that will end the open string; empty outside strings
  std::string closers_;     // the closing brackets of the open arrays and objects
  bool comma_ = false;      // a comma is held back, since Python allows one after the last item
  bool at_key_ = false;     // the next word or string is an object's key
};

// Returns valid JSON if `text` is exactly one literal, apart from white space, and otherwise
// nothing.
std::optional<std::string> literal_to_json(std::string_view text);

}  // namespace reprise::chat
