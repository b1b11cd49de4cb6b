#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "chat/format/reply_format.h"
#include "chat/parse/literal.h"
#include "chat/parse/raw_value.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// Turns the arguments of one call that are written one by one into the rest of a JSON object,
// after its opening brace, as their text arrives.
class ArgumentReader {
 public:
  // `format` and the forms must outlive it. The arguments are one of `objects`.
  ArgumentReader(const ToolFormat& format, const Shape& objects);

  // Moves what it is sure of from the start of `text` to the end of `json`, through the format's
  // after_arguments.
  Read read(std::string_view& text, std::string& json);

 private:
  // An object or an array that is being written.
  struct Container {
    Shape shape;      // the forms that it may still have
    char closer = 0;  // none until its first key shows which it is
    std::size_t size = 0;
  };

  enum class State : std::uint8_t { kKey, kValueStart, kValue };

  // Each returns kDone once it has taken some text or moved to another state.
  Read read_key(std::string_view& text, std::string& json);
  Read start_value(std::string_view text);
  Read read_value(std::string_view& text, std::string& json);

  Read read_end(std::string_view& text) const;
  Read read_key_name(std::string_view& text, std::string_view& key) const;
  void add_key(std::string_view key, std::string& json);
  void narrow_by_value();
  bool lacks_required_key() const;

  const ToolFormat* format_;
  std::vector<Container> open_;
  std::set<std::string, std::less<>> written_;  // the keys so far
  State state_ = State::kKey;
  // Of the value that is being read.
  std::string key_;
  Shape shape_;
  Types types_ = kAnyType;
  std::string start_;  // of its JSON
  LiteralReader literal_;
  std::optional<RawValueReader> raw_;
};

}  // namespace reprise::chat
