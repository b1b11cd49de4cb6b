#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "chat/parse/delta.h"
#include "chat/parse/literal.h"
#include "chat/parse/raw_value.h"
#include "chat/parse/tool_format.h"
#include "chat/types.h"

namespace reprise::chat {

// The types of each parameter of each tool, by their names.
using Signatures = std::map<std::string, std::map<std::string, Types>, std::less<>>;

// Reads the blocks of tool calls in one reply, in any format, as their text arrives.
class CallReader {
 public:
  CallReader(const ToolFormat& format, Signatures signatures);

  const ToolFormat& format() const { return *format_; }

  // Whether `text`, which follows an opener, goes on as a call. If so, read() takes it from there.
  Read begin(std::string_view text);
  // Moves what it is sure of from the start of `text` to `delta`, up to the end of the block. A
  // call that breaks off keeps its unfinished JSON, so that no client runs a part of it.
  Read read(std::string_view& text, Delta& delta);

 private:
  enum class State : std::uint8_t { kBlock, kName, kKey, kValue, kCallEnd, kNext, kBlockEnd };

  // Each returns kDone once it has moved to another state.
  Read step(std::string_view& text, Delta& delta);
  Read read_name(std::string_view& text, Delta& delta);
  Read read_key(std::string_view& text, std::string& json);
  Read read_value(std::string_view& text, std::string& json);
  Read read_next(std::string_view& text);

  Read scan_name(std::string_view& text, std::string_view& name) const;
  Types types_of(const std::string& key) const;

  const ToolFormat* format_;
  Signatures signatures_;
  State state_ = State::kBlock;
  int calls_ = 0;
  std::string name_;
  bool has_arguments_ = false;
  LiteralReader literal_;
  std::optional<RawValueReader> raw_;
};

}  // namespace reprise::chat
