#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/parse/argument_reader.h"
#include "chat/parse/delta.h"
#include "chat/parse/literal.h"
#include "chat/schema/schema.h"

namespace reprise::chat {

// The schema of each tool's parameters, by its name. It is null if the tool may not be called.
using Signatures = std::map<std::string, std::shared_ptr<const Schema>, std::less<>>;

// Reads the tool calls in one reply, in any format, as their text arrives.
class CallReader {
 public:
  enum class Place : std::uint8_t { kMessageStart, kContent, kReasoning };

  // `format` must outlive it. No grammar holds a call in reasoning or without its opener, so those
  // that the request rules out are read and dropped.
  CallReader(const ToolFormat& format, Signatures signatures, bool parallel = true);

  // Whether calls start with the first character of `text`. Takes none of it.
  Read finds(std::string_view text, Place place) const;
  // Takes the lead and the name of the call that finds() found there.
  void begin(std::string_view& text, Place place, Delta& delta);
  // Moves what it is sure of from the start of `text` to `delta`, up to the end of the calls. One
  // that breaks off keeps its unfinished JSON, so that no client runs a part of it.
  Read read(std::string_view& text, Delta& delta);

  bool is_within_arguments() const { return state_ == State::kArguments; }
  // Whether the call that finds() found at the start of `text` lacks its family's opener.
  bool lacks_opener(std::string_view text) const;

 private:
  enum class State : std::uint8_t { kArguments, kCallEnd, kNext, kEnded };

  struct Header {
    std::string_view name;
    std::string_view id;
  };

  Read scan_first(std::string_view& text, Place place, Header& header) const;
  Read scan_name(std::string_view& text, bool must_be_known, Header& header) const;
  void add_call(const Header& header, Delta& delta);

  // Each returns kDone once it has moved to another state.
  Read read_arguments(std::string_view& text, Delta& delta);
  Read read_call_end(std::string_view& text, Delta& delta);
  Read read_next(std::string_view& text, Delta& delta);

  const ToolFormat* format_;
  Signatures signatures_;
  bool parallel_;
  State state_ = State::kEnded;
  bool drops_ = false;  // this call
  int calls_ = 0;
  LiteralReader json_;
  std::optional<ArgumentReader> arguments_;
};

}  // namespace reprise::chat
