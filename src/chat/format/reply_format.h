// How a family of models writes a reply. The parser and the grammar both follow it. Every text here
// is a pattern, unless it says otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/pattern.h"

namespace reprise::chat {

// How arguments are written.
enum class ValueSyntax : std::uint8_t {
  kJson,     // all in one JSON object
  kLiteral,  // one by one, each as a literal of Python or the like
  kRaw,      // one by one, strings as they are and the rest as JSON: the schema tells which
  kNested,   // the same, but an object's members and an array's items are written as arguments
};

//   calls     = lead call (next call)* after_calls
//   lead      = opener before_name | bare_lead
//   call      = NAME after_name arguments after_arguments
//   arguments = JSON | argument (between_arguments argument)*
//   argument  = before_key KEY after_key VALUE value_end
struct ToolFormat {
  Patterns openers;  // markup that means nothing else; none if the family has no such tag
  std::string before_name;
  // Text that may also be prose, so the rest of a call's header must follow. One that opens a JSON
  // object must also start a message.
  Patterns bare_leads;
  bool follows_answer = false;  // the tags of the content come first, even around nothing
  bool anchored = false;        // a call counts only at the start of a message

  Patterns after_name;
  Patterns after_arguments;
  std::string next;  // empty if a reply has one call
  std::string after_calls;
  std::string turn_end;  // exact: what the template writes after that

  ValueSyntax values = ValueSyntax::kJson;
  std::string between_arguments;
  std::string before_key;
  std::string after_key;
  std::string after_string_key;  // if that says whether the value is a string, the form that does
  std::string value_end;
  std::string padding;         // exact: on either side of a raw value, and dropped if it is there
  std::string wrap_open;       // exact: around a raw value that has markup in it, such as CDATA
  std::string wrap_close;      // exact
  std::string quote;           // exact: of a literal's strings, with no escapes. Empty is Python's
  std::string item;            // exact: the key of an array's items in kNested
  bool prints_python = false;  // raw arrays and objects, which are otherwise JSON

  // The usual one.
  std::string lead() const {
    return openers.empty() ? bare_leads.front() : openers.front() + before_name;
  }
};

//   reply   = message (divider message)*
//   message = stray* (open REASONING close)? stray* answer? CONTENT closer* calls? closer*
struct ReplyFormat {
  Patterns opens{"<think>"};  // the usual one first, here and in `answers`
  std::string close = "</think>";
  Patterns answers;
  Patterns closers;  // markup only if no text follows
  Patterns strays;
  bool close_divides = false;   // each part is a message of its own, and `close` is the divider
  bool opens_anywhere = false;  // reasoning may also begin within content
  bool is_only_assumed =
      false;           // the template has no tags for reasoning, though a model may write them
  std::string primer;  // exact: the start of the reply, which the prompt ends with

  std::optional<ToolFormat> tools;

  const std::string& open() const { return opens.front(); }
  // Whether the reply to `prompt` starts inside its reasoning.
  bool opens_reasoning(std::string_view prompt) const;
  // All its markup in one text, in which to look for the model's special tokens.
  std::string all_markers(bool with_calls) const;
  // A line for people: an example of reasoning, and of a call.
  std::string describe() const;
};

// Where reasoning goes in the assistant's message.
enum class ReasoningFormat : std::uint8_t {
  kApart,   // in its own field
  kInline,  // in the content, with its tags
  kBoth,
};

// By llama-server's name for it.
std::optional<ReasoningFormat> reasoning_format_named(std::string_view name);

// Where a prompt leaves its reply.
enum class Opening : std::uint8_t {
  kFresh,      // it may open with reasoning
  kOpened,     // just after the tag that opens reasoning
  kReasoning,  // within reasoning that the client began
  kContent,    // within content that the client began
};

}  // namespace reprise::chat
