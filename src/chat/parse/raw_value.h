#pragma once

#include <string>
#include <string_view>

#include "chat/parse/literal.h"
#include "chat/parse/tool_format.h"
#include "chat/types.h"

namespace reprise::chat {

// Turns one of Values::kRaw into JSON as its text arrives. It is a string, byte for byte, unless it
// spells a value of another of its `types`.
class RawValueReader {
 public:
  RawValueReader(const ToolFormat& format, Types types) : format_(&format), types_(types) {}

  // Moves what it is sure of from the start of `text` to the end of `json`. It is never kBroken.
  Read read(std::string_view& text, std::string& json);

 private:
  bool must_be_string() const;

  const ToolFormat* format_;
  Types types_;
  bool begun_ = false;
  bool streams_ = false;  // the opening quote has been written
  std::string value_;     // what has not been written
};

}  // namespace reprise::chat
