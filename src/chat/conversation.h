// A conversation as every protocol means it. All text is valid UTF-8.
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

// Why a part of a message was left out, in the note that stands for it.
inline constexpr std::string_view kOnlyText = "only text can be read";

// An image as a request gave it. Nothing about it has been checked.
struct Image {
  std::shared_ptr<const std::string> url;
  Key key;            // the hash of the URL
  std::string field;  // the part of the request that it is, such as "messages[0].content[1]"
  // What the content has in its place, from `at` on: a note, and the line breaks around it.
  std::string stand_in;
  std::size_t at = 0;
};

struct Message {
  Role role = Role::kUser;
  std::string content;
  std::string name;  // of the speaker, or of the tool that gave this result

  std::string reasoning;        // an assistant's
  std::vector<ToolCall> calls;  // an assistant's
  std::string call_id;          // the call that a tool's result answers
  std::vector<Image> images;    // a user's or a tool's, in order
};

// A custom tool takes free text. The model knows it as a function with this one argument.
inline constexpr const char* kCustomInput = "input";

// What a custom tool's text must match.
struct InputGrammar {
  std::string definition;
  bool is_lark = true;  // or else a regular expression
};

enum class ToolChoice : std::uint8_t { kAuto, kNone, kRequired };

// Which part of a last assistant's message the reply goes on with, whatever the server's flags say.
enum class Continues : std::uint8_t { kAsUsual, kLastPart, kContent, kReasoning };

struct Conversation {
  std::vector<Message> messages;
  // Each is {"name", "description", "parameters"}, with its keys as the client ordered them.
  std::vector<Json> tools;
  // More of them, which the template does not list. The message that loads one has its schema.
  std::vector<Json> deferred_tools;
  Json template_arguments = Json::object();  // such as enable_thinking
  bool generation_header = true;             // the prompt ends by opening the assistant's turn
  Continues continues = Continues::kAsUsual;
  bool keeps_tools = false;  // a later request will want its tools back, even after a restart

  // What the reply may be. The prompt_builder refuses a choice that the tools cannot meet.
  ToolChoice tool_choice = ToolChoice::kAuto;
  std::string required_tool;            // with kRequired, the one to call; empty is any
  std::set<std::string> allowed_tools;  // the only ones that it may call; empty is all
  bool parallel_calls = true;
  std::map<std::string, InputGrammar> input_grammars;  // of custom tools, by name
  // A JSON Schema for the reply's content. Any object is {"type": "object"}.
  std::optional<Json> response_schema;
  bool own_grammar = false;  // the request's GBNF takes the place of all of the above

  // The server's flags decide what is left empty here.
  std::optional<bool> thinking;
  std::optional<int> thinking_budget;         // in tokens; -1 is as many as the flags allow
  std::string reasoning_effort;               // as the client spelled it; "none" turns thinking off
  std::optional<std::string> budget_message;  // ends reasoning that has used up its budget
  std::optional<ReasoningFormat> reasoning_format;

  Scope scope;  // nothing that is remembered of it serves another
};

// The tools that a reply may call, if `tool_choice` lets it call any.
inline std::vector<std::reference_wrapper<const Json>> callable_tools(const Conversation& asked) {
  std::vector<std::reference_wrapper<const Json>> callable;
  for (const std::vector<Json>* tools : {&asked.tools, &asked.deferred_tools}) {
    for (const Json& tool : *tools) {
      const auto& name = tool.at("name").get_ref<const std::string&>();
      if (asked.allowed_tools.empty() || asked.allowed_tools.contains(name)) {
        callable.emplace_back(tool);
      }
    }
  }
  return callable;
}

inline bool may_call(const Conversation& asked) {
  return !callable_tools(asked).empty() && asked.tool_choice != ToolChoice::kNone;
}

}  // namespace reprise::chat
