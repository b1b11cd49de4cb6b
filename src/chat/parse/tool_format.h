#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::chat {

// How arguments are written.
enum class Values : std::uint8_t {
  kJson,     // all in one JSON object
  kRaw,      // one by one, strings as they are and the rest as JSON: the schema tells which
  kLiteral,  // one by one, each as a literal of Python or the like
};

// How a family of models writes tool calls. The reader and the grammar both follow it:
//
//   block     = opener before_calls call (between_calls call)* after_calls
//   call      = before_name NAME after_name arguments after_arguments
//   arguments = JSON | argument (between_arguments argument)*
//   argument  = before_key KEY after_key VALUE
//
// White space in these fields shows where a model may write some. The openers, `value_ends` and
// `quote` are exact.
struct ToolFormat {
  using Texts = std::vector<std::string_view>;  // any one of them

  bool (*written_by)(std::string_view template_source);

  Texts openers;
  bool anchored = false;  // the openers are common text, and count only at the start of a message
  bool parallel = true;   // a reply may have several calls
  std::string_view before_calls;
  std::string_view between_calls;  // empty if each call has its own block
  std::string_view after_calls;

  std::string_view before_name;
  Texts after_name{""};
  std::string_view after_arguments;

  Values values = Values::kJson;
  std::string_view before_key;
  std::string_view after_key;
  std::string_view between_arguments;
  std::string_view value_lead;  // of a raw value: dropped if it is there
  Texts value_ends;             // of a raw value
  std::string_view quote;       // of a literal's strings, with no escapes. Empty is Python's

  Texts dividers;         // lie between a reply's messages, and are no part of its content
  std::string_view stop;  // ends a turn with calls, if that differs from other turns

  // All of the above in one text, in which to look for the model's markers.
  std::string spellings() const;
};

// Null if the template writes calls in no format known here.
const ToolFormat* find_tool_format(std::string_view template_source);

// One file in formats/ for each.
ToolFormat gemma_format();
ToolFormat glm_format();
ToolFormat harmony_format();
ToolFormat hermes_format();
ToolFormat lfm_format();
ToolFormat llama_format();
ToolFormat nemotron_format();
ToolFormat qwen_format();

}  // namespace reprise::chat
