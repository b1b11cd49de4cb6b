// A chat request in the one form that all APIs share. The server parses OpenAI's and Anthropic's
// JSON into a Conversation, and PromptBuilder turns that into a prompt. All text is valid UTF-8.
#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/key.h"
#include "chat/format/reply_format.h"
#include "chat/json.h"

namespace reprise::chat {

enum class Role : std::uint8_t { kSystem, kUser, kAssistant, kTool };

struct ToolCall {
  std::string id;
  std::string name;
  Json arguments = Json::object();
};

// The reason in the note that replaces a part of a message which the model cannot take, as in
// "[image left out: only text can be read]".
inline constexpr std::string_view kOnlyText = "only text can be read";

// An image as the request gave it. Its URL has been neither checked nor decoded.
struct Image {
  std::shared_ptr<const std::string> url;
  Key key;            // the hash of the URL
  std::string field;  // where it was in the request, such as "messages[0].content[1]"
  // The text that holds the image's place in Message::content, starting at byte `at`: a note that
  // the image was left out, and the line breaks around the note. ImageCollector replaces this text.
  std::string stand_in;
  std::size_t at = 0;
};

struct Message {
  Role role = Role::kUser;
  std::string content;
  std::string name;  // of the speaker, or of the tool that gave this result

  std::string reasoning;        // only in an assistant's message
  std::vector<ToolCall> calls;  // only in an assistant's message
  std::string call_id;          // the call that a tool's result answers
  std::vector<Image> images;    // only in a user's or a tool's message, in order
};

// A custom tool, in OpenAI's API, takes free text in place of JSON. The model is shown it as a
// function with one string argument of this name.
inline constexpr const char* kCustomInput = "input";

// The grammar that a custom tool's text must match.
struct InputGrammar {
  std::string definition;
  bool is_lark = true;  // or else a regular expression
};

enum class ToolChoice : std::uint8_t { kAuto, kNone, kRequired };

// If the last message is the assistant's, the model may continue it instead of starting a new one.
// With kAsUsual the server's flags decide whether it does. The other values force it: kContent and
// kReasoning name the part to continue, and kLastPart is the content unless that is empty.
enum class Continues : std::uint8_t { kAsUsual, kLastPart, kContent, kReasoning };

struct Conversation {
  std::vector<Message> messages;
  // Each tool is {"name", "description", "parameters"}, with its keys as the client ordered them.
  std::vector<Json> tools;
  // Tools that may be called, but that the template does not list. The model learns the schema of
  // such a tool from the message that loads it.
  std::vector<Json> deferred_tools;
  Json template_arguments = Json::object();  // such as enable_thinking
  bool generation_header = true;             // the prompt ends by opening the assistant's turn
  Continues continues = Continues::kAsUsual;
  // Whether to store the tools on the disk too, so that a later request which leaves them out can
  // get them back even after a restart. See ToolMemory.
  bool keeps_tools = false;

  // Limits on the reply. PromptBuilder refuses a tool choice that the tools cannot meet.
  ToolChoice tool_choice = ToolChoice::kAuto;
  std::string required_tool;            // with kRequired, the tool to call; empty means any
  std::set<std::string> allowed_tools;  // the only tools that may be called; empty means all
  bool parallel_calls = true;
  std::map<std::string, InputGrammar> input_grammars;  // of custom tools, by name
  // A JSON Schema for the reply's content. Any object is {"type": "object"}.
  std::optional<Json> response_schema;
  bool own_grammar = false;  // the request has a GBNF grammar, which replaces ours for these limits

  // Reasoning. The server's flags supply the values that the request leaves empty.
  std::optional<bool> thinking;
  std::optional<int> thinking_budget;         // in tokens; -1 is as many as the flags allow
  std::string reasoning_effort;               // as the client spelled it; "none" turns thinking off
  std::optional<std::string> budget_message;  // ends reasoning that has used up its budget
  std::optional<ReasoningFormat> reasoning_format;

  // Who may share cached state with this request. Remembered replies, tokens and schemas never pass
  // from one scope to another.
  Scope scope;
};

// The listed and deferred tools that `allowed_tools` permits. `tool_choice` is not considered.
inline std::vector<std::reference_wrapper<const Json>> callable_tools(
    const Conversation& conversation) {
  std::vector<std::reference_wrapper<const Json>> callable;
  for (const std::vector<Json>* tools : {&conversation.tools, &conversation.deferred_tools}) {
    for (const Json& tool : *tools) {
      const auto& name = tool.at("name").get_ref<const std::string&>();
      if (conversation.allowed_tools.empty() || conversation.allowed_tools.contains(name)) {
        callable.emplace_back(tool);
      }
    }
  }
  return callable;
}

// Whether the reply may have tool calls.
inline bool may_call(const Conversation& conversation) {
  return !callable_tools(conversation).empty() && conversation.tool_choice != ToolChoice::kNone;
}

}  // namespace reprise::chat
