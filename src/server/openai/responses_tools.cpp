#include "server/openai/responses_tools.h"

#include <algorithm>
#include <utility>

#include "server/fields/tool_fields.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

using ToolKind = DeclaredTool::Kind;

constexpr const char* kSearchTool = "tool_search";

std::string flat_name(const std::string& space, const std::string& name) {
  return space.empty() || space.ends_with("__") ? space + name : space + "__" + name;
}

Json search_function(const Field& tool) {
  return {{"name", kSearchTool},
          {"description", tool["description"].text_or("")},
          {"parameters", tool["parameters"] ? tool["parameters"].object() : Json::object()}};
}

}  // namespace

std::string parse_flat_name(const Field& field) {
  return flat_name(field["namespace"].text_or(""), field["name"].text());
}

void ResponsesTools::add_parsed_tool(const Field& tool, const std::string& space,
                                     std::vector<ParsedTool>& parsed_tools) {
  const std::string type = tool["type"].text_or("function");
  if (type == kSearchTool && tool["execution"].json() == "client") {
    parsed_tools.push_back(
        {tool, {.name = type, .kind = ToolKind::kSearch}, type, search_function(tool)});
  } else if (type == "function" || type == "custom") {
    Json function = parse_function(tool, tool["parameters"]);
    const DeclaredTool origin{.name = tool["name"].text(),
                              .space = space,
                              .kind = type == "custom" ? ToolKind::kCustom : ToolKind::kFunction};
    const std::string name = flat_name(space, origin.name);
    function["name"] = name;
    if (type == "custom") function["parameters"] = custom_parameters(tool["format"]);
    parsed_tools.push_back({tool, origin, name, std::move(function)});
  } else {
    log_hosted_tool(tool);
  }
}

// A namespace's description appears once, in front of the description of its first tool.
void ResponsesTools::add_tool_or_namespace(const Field& tool,
                                           std::vector<ParsedTool>& parsed_tools) {
  if (tool["type"].json() != "namespace") {
    add_parsed_tool(tool, "", parsed_tools);
    return;
  }
  const std::size_t first = parsed_tools.size();
  for (const Field& member : tools_of(tool))
    add_parsed_tool(member, tool["name"].text(), parsed_tools);
  const std::string about = tool["description"].text_or("");
  if (about.empty() || parsed_tools.size() == first) return;
  parsed_tools[first].function["description"].get_ref<std::string&>().insert(0, about + "\n\n");
}

std::vector<ResponsesTools::ParsedTool> ResponsesTools::parse_tools_of(const Field& owner) {
  std::vector<ParsedTool> parsed_tools;
  for (const Field& tool : tools_of(owner)) {
    add_tool_or_namespace(tool, parsed_tools);
    require_at_most(owner["tools"], parsed_tools.size(), kMostTools, "tools");
  }
  return parsed_tools;
}

// Declares the tool, unless one of that name exists. Returns whether it was new.
bool ResponsesTools::declare(const ParsedTool& parsed) {
  const bool is_new = declared_.emplace(parsed.name, parsed.origin).second;
  require_at_most(parsed.field, declared_.size(), kMostTools, "tools");
  if (is_new && parsed.origin.kind == ToolKind::kCustom)
    parse_input_grammar(parsed.field["format"], parsed.name, conversation_);
  return is_new;
}

void ResponsesTools::list(const Field& owner) {
  std::vector<ParsedTool> parsed_tools = parse_tools_of(owner);
  // `defer_loading` is honoured only if the client can load such a tool later, with a search tool
  // of its own. Otherwise all tools are listed in the prompt.
  const bool can_load = std::ranges::any_of(parsed_tools, [](const ParsedTool& parsed) {
    return parsed.origin.kind == ToolKind::kSearch;
  });
  const bool is_first_list = declared_.empty();
  for (ParsedTool& parsed : parsed_tools) {
    if (!declare(parsed)) {
      if (is_first_list) parsed.field["name"].refuse("is that of an earlier tool");
    } else if (can_load && parsed.field["defer_loading"].flag_or(false)) {
      conversation_.deferred_tools.push_back(std::move(parsed.function));
    } else {
      conversation_.tools.push_back(std::move(parsed.function));
      shown_.insert(parsed.name);
    }
  }
}

std::string ResponsesTools::load(const Field& item) {
  std::string text;
  for (ParsedTool& parsed : parse_tools_of(item)) {
    if (!text.empty()) text += '\n';
    const bool is_unseen = shown_.insert(parsed.name).second;
    text += is_unseen ? announce_tool(parsed.function) : announce_again(parsed.name);
    if (declare(parsed)) conversation_.deferred_tools.push_back(std::move(parsed.function));
  }
  return text.empty() ? "No tool was found." : text;
}

// Adds or replaces a tool, and returns the text that announces it. Replacing a tool in the prompt's
// opening list changes the prompt there, and so costs the cached state after it.
std::string ResponsesTools::define(ParsedTool parsed) {
  std::string text = announce_tool(parsed.function);
  shown_.insert(parsed.name);
  removed_.erase(parsed.name);
  const bool is_new = declared_.erase(parsed.name) == 0;
  conversation_.input_grammars.erase(parsed.name);
  declare(parsed);
  if (is_new) {
    conversation_.deferred_tools.push_back(std::move(parsed.function));
    return text;
  }
  for (std::vector<Json>* tools : {&conversation_.tools, &conversation_.deferred_tools}) {
    for (Json& tool : *tools) {
      if (tool.at("name").get_ref<const std::string&>() == parsed.name) tool = parsed.function;
    }
  }
  return text;
}

// Makes each of `items` callable, by reference or by a new definition. Returns the announcements.
std::string ResponsesTools::enable(const Field& items) {
  std::string text;
  for (const Field& one : items.items()) {
    if (const Field reference = one["reference"]) {
      for (const std::string& name : names_of(reference)) {
        if (!declared_.contains(name)) reference.refuse("there is no tool named `" + name + "`");
        removed_.erase(name);
        text += announce_again(name) + '\n';
      }
      continue;
    }
    std::vector<ParsedTool> defined;
    add_tool_or_namespace(one["definition"], defined);
    for (ParsedTool& parsed : defined) text += define(std::move(parsed)) + '\n';
  }
  return text;
}

std::string ResponsesTools::update(const Field& change) {
  std::string text;
  for (const Field& reference : change["remove"].items()) {
    for (const std::string& name : names_of(reference)) {
      if (removed_.insert(name).second) text += "You can no longer call the tool " + name + ".\n";
    }
  }
  if (change["replace"]) {
    for (const auto& [name, origin] : declared_) removed_.insert(name);
    text = "You can no longer call the earlier tools.\n";
  }
  text += enable(change.first_of({"replace", "add"}));
  return text.substr(0, text.rfind('\n'));
}

// Returns the flat names of the tool, or of all tools in the namespace, that `reference` names. A
// hosted tool has none.
std::set<std::string> ResponsesTools::names_of(const Field& reference) const {
  const std::string type = reference["type"].text_or("function");
  if (type == "function" || type == "custom") return {parse_flat_name(reference)};
  if (type == kSearchTool && declared_.contains(type)) return {type};
  std::set<std::string> names;
  if (type != "namespace") return names;
  const std::string space = reference["name"].text();
  for (const auto& [name, origin] : declared_) {
    if (origin.space == space) names.insert(name);
  }
  return names;
}

void ResponsesTools::leave_out_removed(const Field& choice) {
  if (removed_.empty()) return;
  std::set<std::string> left;
  for (const Json& tool : chat::callable_tools(conversation_)) {
    const auto& name = tool.at("name").get_ref<const std::string&>();
    if (!removed_.contains(name)) left.insert(name);
  }
  const bool must_call = conversation_.tool_choice == chat::ToolChoice::kRequired;
  if (must_call && (left.empty() || removed_.contains(conversation_.required_tool)))
    choice.refuse("needs a tool that a configuration_update has removed");
  if (left.empty()) conversation_.tool_choice = chat::ToolChoice::kNone;
  conversation_.allowed_tools = std::move(left);
}

void ResponsesTools::parse_choice(const Field& body) {
  parse_tool_mode(body, conversation_);
  const Field choice = body["tool_choice"];
  const std::string type = choice.json().is_object() ? choice["type"].text() : "";
  if (type == "allowed_tools") {
    std::set<std::string> names;
    for (const Field& tool : tools_of(choice)) names.merge(names_of(tool));
    allow_tools(choice, std::move(names), conversation_);
  } else if (type == "function" || type == "custom" || type == kSearchTool) {
    conversation_.tool_choice = chat::ToolChoice::kRequired;
    conversation_.required_tool = type == kSearchTool ? type : parse_flat_name(choice);
  } else if (choice.json().is_object()) {
    choice["type"].refuse("must be function, custom, tool_search or allowed_tools");
  }
  leave_out_removed(choice);
}

}  // namespace reprise::server
