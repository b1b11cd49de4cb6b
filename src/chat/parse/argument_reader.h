#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "chat/format/reply_format.h"
#include "chat/json.h"
#include "chat/parse/literal.h"
#include "chat/parse/raw_value.h"
#include "chat/types.h"

namespace reprise::chat {

// Turns the arguments of one call that are written one by one into the rest of a JSON object,
// after its opening brace, as their text arrives.
class ArgumentReader {
 public:
  // Both must outlive it. `parameters` is the tool's schema.
  ArgumentReader(const ToolFormat& format, const Json& parameters);

  // Moves what it is sure of from the start of `text` to the end of `json`, through the format's
  // after_arguments.
  Read read(std::string_view& text, std::string& json);

 private:
  using Schemas = std::vector<const Json*>;  // a value fits any one of them; none is any value

  // An object or an array that is being written.
  struct Container {
    Schemas schemas;
    char closer = 0;  // none until its first key shows which it is
    bool empty = true;
  };

  enum class State : std::uint8_t { kKey, kValueStart, kValue };

  // Each returns kDone once it has taken some text or moved to another state.
  Read read_key(std::string_view& text, std::string& json);
  Read start_value(std::string_view text);
  Read read_value(std::string_view& text, std::string& json);

  Read read_end(std::string_view& text) const;
  void add_key(std::string_view key, std::string& json);
  Types types_in(const Schemas& schemas) const;

  const ToolFormat* format_;
  const Json* root_;
  std::vector<Container> open_;
  std::set<std::string_view> missing_;  // required keys
  State state_ = State::kKey;
  Schemas schemas_;  // of the value
  Types types_ = kAnyType;
  LiteralReader literal_;
  std::optional<RawValueReader> raw_;
};

}  // namespace reprise::chat
