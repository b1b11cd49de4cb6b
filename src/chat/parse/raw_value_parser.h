#pragma once

#include <string>
#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/schema/types.h"

namespace reprise::chat {

// Turns a value without quotes into JSON as its text arrives. It is a string, byte for byte, unless
// it spells a value of another of its `types`.
class RawValueParser {
 public:
  RawValueParser(const ToolFormat& format, Types types) : format_(&format), types_(types) {}

  // Moves what it is sure of from the start of `text` to the end of `json`, through the format's
  // value_end. It is never kNoMatch.
  ParseStatus parse(std::string_view& text, std::string& json);

 private:
  bool begin(std::string_view& text);
  ParseStatus parse_end(std::string_view& text) const;
  bool must_be_string() const;
  std::string as_other_type() const;

  const ToolFormat* format_;
  Types types_;
  bool begun_ = false;
  bool wrapped_ = false;
  bool is_streaming_ = false;  // the opening quote has been written
  std::string value_;          // what has not been written
};

}  // namespace reprise::chat
