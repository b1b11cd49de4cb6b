#include "server/fields/tool_fields.h"

#include <spdlog/spdlog.h>

#include "server/fields/message_fields.h"
#include "server/http/request_limits.h"

namespace reprise::server {

Field::Items tools_of(const Field& owner) {
  const Field tools = owner["tools"];
  require_at_most(tools, tools.json().size(), kMostTools, "tools");
  return tools.items();
}

Json parse_function(const Field& tool, const Field& parameters) {
  if (tool["name"].text().empty()) tool["name"].refuse("must not be empty");
  return {{"name", tool["name"].text()},
          {"description", tool["description"].text_or("")},
          {"parameters", parameters ? parameters.object() : Json::object()}};
}

void parse_input_grammar(const Field& grammar, const std::string& name,
                         chat::Conversation& conversation) {
  const Field definition = grammar["definition"];
  if (!definition) return;
  require_at_most(definition, definition.text().size(), kMostGrammarBytes, "bytes");
  conversation.input_grammars[name] = {.definition = definition.text(),
                                       .is_lark = grammar["syntax"].json() != "regex"};
}

Json custom_parameters(const Field& grammar) {
  Json input{{"type", "string"}};
  if (const Field definition = grammar["definition"]) {
    input["description"] = "Text in this grammar:\n" + definition.text();
  }
  return {{"type", "object"},
          {"properties", {{kCustomInput, std::move(input)}}},
          {"required", Json::array({kCustomInput})}};
}

std::string custom_input(const std::string& arguments) {
  const Json input = parse_arguments(arguments).value(kCustomInput, Json(""));
  return input.is_string() ? input.get<std::string>() : to_text(input);
}

void log_hosted_tool(const Field& tool) {
  spdlog::info("skipped the hosted tool {}", quoted_for_log(tool["type"].text()));
}

std::string announce_tool(const Json& tool) {
  return "You can now call this tool: " + to_text(tool);
}

std::string announce_again(const std::string& name) {
  return "You can call the tool " + name + ", as described above.";
}

void parse_tool_mode(const Field& body, chat::Conversation& conversation) {
  conversation.parallel_calls = body["parallel_tool_calls"].flag_or(true);
  const Field choice = body["tool_choice"];
  if (!choice || choice.json().is_object() || choice.json() == "auto") return;
  if (choice.json() != "none" && choice.json() != "required") {
    choice.refuse("must be auto, none, required or an object that names a tool");
  }
  conversation.tool_choice =
      choice.json() == "none" ? chat::ToolChoice::kNone : chat::ToolChoice::kRequired;
}

void allow_tools(const Field& choice, std::set<std::string> names,
                 chat::Conversation& conversation) {
  const std::string mode = choice["mode"].text_or("auto");
  if (mode != "auto" && mode != "required") choice["mode"].refuse("must be auto or required");
  if (!choice["tools"]) choice["tools"].refuse("is required");
  if (names.empty()) {
    if (mode == "required") choice["tools"].refuse("must name a tool that is not hosted");
    conversation.tool_choice = chat::ToolChoice::kNone;
    return;
  }
  if (mode == "required") conversation.tool_choice = chat::ToolChoice::kRequired;
  conversation.allowed_tools = names;
  for (const Json& tool : chat::callable_tools(conversation)) {
    names.erase(tool.at("name").get<std::string>());
  }
  if (!names.empty()) choice["tools"].refuse("there is no tool named `" + *names.begin() + "`");
}

}  // namespace reprise::server
