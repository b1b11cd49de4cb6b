#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "chat/format/reply_format.h"
#include "chat/parse/literal_parser.h"
#include "chat/parse/raw_value_parser.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// Converts one tool call's arguments to JSON as their text arrives, for formats that write
// arguments one by one. For example, if the schema says that `line` is a number:
//
//   input:   <parameter=path>a.txt</parameter><parameter=line>3</parameter></function>
//   output:  "path":"a.txt","line":3}
//
// CallParser makes one for each call, and emits the opening brace itself. It is not thread-safe.
class ArgumentParser {
 public:
  // `objects` is what the tool's schema allows as arguments. `format` and the schema must outlive
  // this.
  ArgumentParser(const ToolFormat& format, const ValueShape& objects);

  // Consumes as much of the start of `text` as is unambiguous, and appends its JSON to `json`.
  // Returns kDone once it has consumed the format's `after_arguments`. On kNoMatch the JSON stays
  // unfinished.
  ParseStatus parse(std::string_view& text, std::string& json);

 private:
  // An object or an array that is not closed yet. Only ValueSyntax::kNested has more than one.
  struct Container {
    ValueShape shape;      // the forms of the schema that it may still have
    char closer = 0;       // '}' or ']', or 0 until its first key shows which
    std::size_t size = 0;  // its members or items so far
  };

  enum class ArgumentState : std::uint8_t { kKey, kValueStart, kValue };

  // One step for each state. Each returns kDone if it consumed text or changed the state.
  ParseStatus parse_key(std::string_view& text, std::string& json);
  ParseStatus start_value(std::string_view text);
  ParseStatus parse_value(std::string_view& text, std::string& json);

  ParseStatus parse_end(std::string_view& text) const;
  ParseStatus parse_key_name(std::string_view& text, std::string_view& key) const;
  void add_key(std::string_view key, std::string& json);
  void narrow_by_value();
  bool lacks_required_key() const;

  const ToolFormat* format_;
  std::vector<Container> containers_;             // the outermost first
  std::set<std::string, std::less<>> seen_keys_;  // at any depth
  ArgumentState state_ = ArgumentState::kKey;
  // These describe the value that is being parsed.
  std::string key_;
  ValueShape shape_;
  Types types_ = kAnyType;
  std::string value_json_;  // the start of its JSON, to compare with the schema's constants
  LiteralParser literal_;
  std::optional<RawValueParser> raw_;
};

}  // namespace reprise::chat
