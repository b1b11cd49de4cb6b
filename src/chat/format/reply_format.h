// Describes the markup with which a family of models delimits reasoning, content and tool calls.
// derive_format() works it out from the chat template. ReplyParser and the reply's grammar both
// follow it, so neither has code for a particular family.
//
// Each string here is a pattern (see pattern.h), unless its comment says "exact".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/pattern.h"

namespace reprise::chat {

// How a call's arguments are written.
enum class ValueSyntax : std::uint8_t {
  // All in one JSON object: `{"path": "a.txt", "line": 3}`.
  kJson,
  // One by one, each as a literal of Python or a similar language: `path='a.txt', line=3`.
  kLiteral,
  // One by one, strings without quotes and other values as JSON: `<parameter=line>3</parameter>`.
  // The tool's schema decides whether that is the number 3 or the string "3".
  kRaw,
  // Like kRaw, but an object's members and an array's items are written as arguments too:
  // `<lines><item>3</item></lines>`.
  kNested,
};

// The markup of tool calls. The fields are the lower-case words of this grammar:
//
//   calls     = lead call (next call)* after_calls
//   lead      = opener before_name | bare_lead
//   call      = NAME after_name arguments after_arguments
//   arguments = JSON | argument (between_arguments argument)*
//   argument  = before_key KEY after_key VALUE value_end
//
// In Qwen's format, apart from line breaks:
//
//   <tool_call> <function=  NAME >          <parameter= KEY >         VALUE </parameter>
//   opener      before_name      after_name before_key      after_key       value_end
//
//   </function>     </tool_call>
//   after_arguments after_calls
struct ToolFormat {
  // Tags that can only mean that a call starts. Empty if the family has no such tag.
  Patterns openers;
  std::string before_name;
  // Leads without an opener. Prose may contain the same text, so a bare lead counts only if the
  // rest of a call's header follows. One that starts with `{` counts only at the start of a
  // message.
  Patterns bare_leads;
  bool follows_answer = false;  // calls come after a tag of `answers`, even with no content
  bool anchored = false;        // a call counts only at the start of a message

  Patterns after_name;
  Patterns after_arguments;
  std::string next;  // empty if a reply can have only one call
  std::string after_calls;
  std::string turn_end;  // exact: what the template renders after `after_calls`

  ValueSyntax values = ValueSyntax::kJson;
  std::string between_arguments;
  std::string before_key;
  std::string after_key;
  // Some formats state in `after_key` whether the value is a string. This is then the form for
  // strings, and otherwise it is empty.
  std::string after_string_key;
  std::string value_end;
  // Exact: white space on each side of a raw value. The parser drops it where it is present.
  std::string padding;
  // Exact: the two ends of a wrapper, such as CDATA, around a raw value that contains markup.
  std::string wrap_open;
  std::string wrap_close;
  // Exact: with kLiteral, the marker on each side of a string, which then has no escapes. Empty
  // means Python's quotes.
  std::string quote;
  // Exact: with kNested, the key under which each item of an array is written.
  std::string item;
  // Whether raw arrays and objects are written as Python prints them, and not as JSON.
  bool prints_python = false;

  // The lead that the template itself renders.
  std::string lead() const {
    return openers.empty() ? bare_leads.front() : openers.front() + before_name;
  }
};

// The markup of a whole reply. In most families a reply is one message, such as
// `<think>REASONING</think>CONTENT`.
//
//   reply   = message (divider message)*
//   message = stray* (open REASONING close)? stray* answer? CONTENT closer* calls? closer*
struct ReplyFormat {
  // The tags that open and close reasoning. The first of `opens` is the usual one.
  Patterns opens{"<think>"};
  std::string close = "</think>";
  // Tags that open the content, such as `<response>`. The first is the usual one.
  Patterns answers;
  // Tags that close the content, such as `</response>`. If more text follows one, the tag
  // and that text both count as content.
  Patterns closers;
  // Other markup that may start a message, and that the parser drops.
  Patterns strays;
  // Whether reasoning, content and calls are separate messages, with `close` as the divider.
  // Such messages are parts of one reply, like gpt-oss's channels, and not a chat's messages.
  bool close_divides = false;
  // Whether reasoning may also begin in the middle of the content.
  bool opens_anywhere = false;
  // Whether the template has no tags for reasoning, so `opens` and `close` are only the defaults.
  // The model may generate them all the same.
  bool is_only_assumed = false;
  // Exact: markup that belongs to the reply's start, but that the generation header already
  // supplies. The parser and the grammar act as if the model had generated it.
  std::string primer;

  std::optional<ToolFormat> tools;  // empty if the family has no known way to call tools

  const std::string& open() const { return opens.front(); }
  // Whether `prompt` ends with the opening tag, so that the reply starts inside its reasoning.
  bool opens_reasoning(std::string_view prompt) const;
  // The format's tags joined into one text, which callers search for the model's special
  // tokens.
  std::string all_markers(bool with_calls) const;
  // One line for users, with an example of reasoning and one of a call.
  std::string describe() const;
};

// Where reasoning goes in the assistant's message.
enum class ReasoningFormat : std::uint8_t {
  kApart,   // in its own field
  kInline,  // in the content, with its tags
  kBoth,
};

// Parses a value of llama-server's --reasoning-format. Returns nothing for an unknown name.
std::optional<ReasoningFormat> reasoning_format_named(std::string_view name);

// Where in the reply the model starts, given how the prompt ends.
enum class Opening : std::uint8_t {
  kFresh,      // at the very start, so it may open reasoning
  kOpened,     // just after the tag that opens reasoning
  kReasoning,  // within reasoning that the client began
  kContent,    // within content that the client began
};

}  // namespace reprise::chat
