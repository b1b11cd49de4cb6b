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

// Turns the arguments of one call that are written one by one into the rest of a JSON object,
// after its opening brace, as their text arrives.
class ArgumentParser {
 public:
  // `format` and the forms must outlive it. The arguments are one of `objects`.
  ArgumentParser(const ToolFormat& format, const ValueShape& objects);

  // Moves what it is sure of from the start of `text` to the end of `json`, through the format's
  // after_arguments.
  ParseStatus parse(std::string_view& text, std::string& json);

 private:
  // An object or an array that is being written.
  struct Container {
    ValueShape shape;  // the forms that it may still have
    char closer = 0;   // none until its first key shows which it is
    std::size_t size = 0;
  };

  enum class ArgumentState : std::uint8_t { kKey, kValueStart, kValue };

  // Each returns kDone once it has taken some text or moved to another state.
  ParseStatus parse_key(std::string_view& text, std::string& json);
  ParseStatus start_value(std::string_view text);
  ParseStatus parse_value(std::string_view& text, std::string& json);

  ParseStatus parse_end(std::string_view& text) const;
  ParseStatus parse_key_name(std::string_view& text, std::string_view& key) const;
  void add_key(std::string_view key, std::string& json);
  void narrow_by_value();
  bool lacks_required_key() const;

  const ToolFormat* format_;
  std::vector<Container> containers_;
  std::set<std::string, std::less<>> seen_keys_;  // the keys so far
  ArgumentState state_ = ArgumentState::kKey;
  // Of the value that is being read.
  std::string key_;
  ValueShape shape_;
  Types types_ = kAnyType;
  std::string value_json_;  // of its JSON
  LiteralParser literal_;
  std::optional<RawValueParser> raw_;
};

}  // namespace reprise::chat
