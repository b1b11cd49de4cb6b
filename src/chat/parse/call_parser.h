#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/parse/argument_parser.h"
#include "chat/parse/delta.h"
#include "chat/parse/literal_parser.h"
#include "chat/schema/schema.h"

namespace reprise::chat {

// The schema of each tool's parameters, by its name. It is null if the tool may not be called.
using ToolSchemas = std::map<std::string, std::shared_ptr<const Schema>, std::less<>>;

enum class CallPlace : std::uint8_t { kMessageStart, kContent, kReasoning };

// Reads the tool calls in one reply, in any format, as their text arrives.
class CallParser {
 public:
  // `format` must outlive it. No grammar holds a call in reasoning or without its opener, so those
  // that the request rules out are read and dropped.
  CallParser(const ToolFormat& format, ToolSchemas tools, bool parallel = true);

  // Whether calls start with the first character of `text`. Takes none of it.
  ParseStatus starts_call(std::string_view text, CallPlace place) const;
  // Takes the lead and the name of the call that finds() found there.
  void begin(std::string_view& text, CallPlace place, Delta& delta);
  // Moves what it is sure of from the start of `text` to `delta`, up to the end of the calls. One
  // that breaks off keeps its unfinished JSON, so that no client runs a part of it.
  ParseStatus parse(std::string_view& text, Delta& delta);

  bool is_within_arguments() const { return state_ == CallState::kArguments; }
  // Whether the call that finds() found at the start of `text` lacks its family's opener.
  bool lacks_opener(std::string_view text) const;

 private:
  enum class CallState : std::uint8_t { kArguments, kCallEnd, kNext, kEnded };

  struct CallHeader {
    std::string_view name;
    std::string_view id;
  };

  ParseStatus scan_first(std::string_view& text, CallPlace place, CallHeader& header) const;
  ParseStatus scan_name(std::string_view& text, bool must_be_known, CallHeader& header) const;
  void add_call(const CallHeader& header, Delta& delta);

  // Each returns kDone once it has moved to another state.
  ParseStatus parse_arguments(std::string_view& text, Delta& delta);
  ParseStatus parse_call_end(std::string_view& text, Delta& delta);
  ParseStatus parse_next(std::string_view& text, Delta& delta);

  const ToolFormat* format_;
  ToolSchemas tools_;
  bool parallel_;
  CallState state_ = CallState::kEnded;
  bool drops_call_ = false;  // this call
  int call_count_ = 0;
  LiteralParser json_parser_;
  std::optional<ArgumentParser> argument_parser_;
};

}  // namespace reprise::chat
