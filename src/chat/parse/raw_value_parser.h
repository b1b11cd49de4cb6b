#pragma once

#include <string>
#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/schema/types.h"

namespace reprise::chat {

// Converts one argument's value to JSON as its text arrives, for formats that put no quotes around
// strings. The value is a string, byte for byte, unless it spells a value of another type that the
// schema allows. So `3</parameter>` gives 3 if `types` has kNumber, and otherwise "3".
//
// A value is streamed once it can only be a string, and until then it is held back. ArgumentParser
// makes one for each value. It is not thread-safe.
class RawValueParser {
 public:
  // `format` must outlive this.
  RawValueParser(const ToolFormat& format, Types types) : format_(&format), types_(types) {}

  // Consumes as much of the start of `text` as is unambiguous, and appends its JSON to `json`.
  // Returns kDone once it has consumed the format's `value_end`. Any text is a valid value, so the
  // result is never kNoMatch.
  ParseStatus parse(std::string_view& text, std::string& json);

 private:
  bool begin(std::string_view& text);
  ParseStatus parse_end(std::string_view& text) const;
  bool must_be_string() const;
  std::string as_other_type() const;

  const ToolFormat* format_;
  Types types_;
  bool begun_ = false;         // any padding and wrapper before the value have been consumed
  bool wrapped_ = false;       // the format's `wrap_close` must follow the value
  bool is_streaming_ = false;  // the value is a string, and its opening quote has been emitted
  std::string value_;          // text that has been consumed but not yet emitted
};

}  // namespace reprise::chat
