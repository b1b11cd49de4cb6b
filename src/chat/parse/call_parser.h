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

// The schema of each tool's parameters, by the tool's name. The schema is null for a tool that the
// request lists but does not allow to be called.
using ToolSchemas = std::map<std::string, std::shared_ptr<const Schema>, std::less<>>;

// Where in a reply a call is looked for. The rules for recognising one depend on the place.
enum class CallPlace : std::uint8_t { kMessageStart, kContent, kReasoning };

// Parses the tool calls of one reply as their text arrives, in any ToolFormat. It turns
// `<tool_call><function=ls><parameter=path>a</parameter></function></tool_call>` into deltas with
// the name "ls" and the arguments {"path":"a"}.
//
// ReplyParser owns it, and calls starts_call(), then begin(), and then parse() until the calls end.
// It is not thread-safe, and a copy continues independently. Bad text never makes it throw.
class CallParser {
 public:
  // `format` must outlive this. A call that the request rules out is parsed and dropped: one of a
  // tool with a null schema, or any after the first unless `parallel`. The model can generate such
  // calls because the grammar does not constrain a call in reasoning or without its opener.
  CallParser(const ToolFormat& format, ToolSchemas tools, bool parallel = true);

  // Whether a call starts at the first byte of `text`.
  ParseStatus starts_call(std::string_view text, CallPlace place) const;
  // Consumes the lead and the name of the call that starts_call() found, and adds the call to
  // `delta`.
  void begin(std::string_view& text, CallPlace place, Delta& delta);
  // Consumes as much of the start of `text` as is unambiguous, and adds it to `delta`. Returns
  // kDone after the markup that ends the calls. A call that breaks off is left with unfinished
  // JSON, so that no client runs a part of it.
  ParseStatus parse(std::string_view& text, Delta& delta);

  bool is_within_arguments() const { return state_ == CallState::kArguments; }
  // Whether the format has an opener, and the call that starts `text` came without it.
  bool lacks_opener(std::string_view text) const;

 private:
  enum class CallState : std::uint8_t { kArguments, kCallEnd, kNext, kEnded };

  // What precedes a call's arguments. `id` is empty unless the format has an id there.
  struct CallHeader {
    std::string_view name;
    std::string_view id;
  };

  ParseStatus scan_first(std::string_view& text, CallPlace place, CallHeader& header) const;
  ParseStatus scan_name(std::string_view& text, bool must_be_known, CallHeader& header) const;
  void add_call(const CallHeader& header, Delta& delta);

  // One step for each state. Each returns kDone once the next step can run.
  ParseStatus parse_arguments(std::string_view& text, Delta& delta);
  ParseStatus parse_call_end(std::string_view& text, Delta& delta);
  ParseStatus parse_next(std::string_view& text, Delta& delta);

  const ToolFormat* format_;
  ToolSchemas tools_;
  bool parallel_;
  CallState state_ = CallState::kEnded;
  bool drops_call_ = false;  // the current call is ruled out, so it yields no deltas
  int call_count_ = 0;       // without the dropped calls
  // The first parses arguments that are one JSON object. The second is set for all other formats.
  LiteralParser json_parser_;
  std::optional<ArgumentParser> argument_parser_;
};

}  // namespace reprise::chat
