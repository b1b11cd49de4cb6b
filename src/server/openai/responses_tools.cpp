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

// The grammar of a custom tool is shown to the model, and the finished input is checked against it.
Json custom_parameters(const Field& tool) {
  Json input{{"type", "string"}};
  if (const Field grammar = tool["format"]["definition"]) {
    input["description"] = "Text in this grammar:\n" + grammar.text();
  }
  return {{"type", "object"},
          {"properties", {{kCustomInput, std::move(input)}}},
          {"required", Json::array({kCustomInput})}};
}

Json search_function(const Field& tool) {
  return {{"name", kSearchTool},
          {"description", tool["description"].text_or("")},
          {"parameters", tool["parameters"] ? tool["parameters"].object() : Json::object()}};
}

}  // namespace

std::string read_flat_name(const Field& field) {
  return flat_name(field["namespace"].text_or(""), field["name"].text());
}

void ResponsesTools::add_entry(const Field& tool, const std::string& space,
                               std::vector<Entry>& entries) {
  const std::string type = tool["type"].text_or("function");
  if (type == kSearchTool && tool["execution"].json() == "client") {
    entries.push_back(
        {tool, {.name = type, .kind = ToolKind::kSearch}, type, search_function(tool)});
  } else if (type == "function" || type == "custom") {
    Json function = read_function(tool, tool["parameters"]);
    const DeclaredTool origin{.name = tool["name"].text(),
                              .space = space,
                              .kind = type == "custom" ? ToolKind::kCustom : ToolKind::kFunction};
    const std::string name = flat_name(space, origin.name);
    function["name"] = name;
    if (type == "custom") function["parameters"] = custom_parameters(tool);
    entries.push_back({tool, origin, name, std::move(function)});
  } else {
    skip_hosted(tool);
  }
}

// A namespace's description is said once, before that of its first tool.
std::vector<ResponsesTools::Entry> ResponsesTools::read_entries(const Field& owner) {
  std::vector<Entry> entries;
  for (const Field& tool : tools_of(owner)) {
    if (tool["type"].json() != "namespace") {
      add_entry(tool, "", entries);
      continue;
    }
    const std::size_t first = entries.size();
    for (const Field& member : tools_of(tool)) add_entry(member, tool["name"].text(), entries);
    limit(owner["tools"], entries.size(), kMostTools, "tools");
    const std::string about = tool["description"].text_or("");
    if (about.empty() || entries.size() == first) continue;
    entries[first].function["description"].get_ref<std::string&>().insert(0, about + "\n\n");
  }
  return entries;
}

// Returns whether it is new.
bool ResponsesTools::declare(const Entry& entry) {
  const bool is_new = declared_.emplace(entry.name, entry.origin).second;
  limit(entry.field, declared_.size(), kMostTools, "tools");
  if (is_new && entry.origin.kind == ToolKind::kCustom)
    read_input_grammar(entry.field["format"], entry.name, conversation_);
  return is_new;
}

void ResponsesTools::list(const Field& owner) {
  std::vector<Entry> entries = read_entries(owner);
  // Only the client's own search can load a tool. Without one, all are listed.
  const bool can_load = std::ranges::any_of(
      entries, [](const Entry& entry) { return entry.origin.kind == ToolKind::kSearch; });
  const bool is_first_list = declared_.empty();
  for (Entry& entry : entries) {
    if (!declare(entry)) {
      if (is_first_list) entry.field["name"].refuse("is that of an earlier tool");
    } else if (can_load && entry.field["defer_loading"].flag_or(false)) {
      conversation_.deferred_tools.push_back(std::move(entry.function));
    } else {
      conversation_.tools.push_back(std::move(entry.function));
      shown_.insert(entry.name);
    }
  }
}

std::string ResponsesTools::load(const Field& item) {
  std::string text;
  for (Entry& entry : read_entries(item)) {
    if (!text.empty()) text += '\n';
    const bool is_unseen = shown_.insert(entry.name).second;
    text += is_unseen ? announce_tool(entry.function) : announce_again(entry.name);
    if (declare(entry)) conversation_.deferred_tools.push_back(std::move(entry.function));
  }
  return text.empty() ? "No tool was found." : text;
}

std::set<std::string> ResponsesTools::allowed_names(const Field& choice) const {
  std::set<std::string> names;
  for (const Field& tool : tools_of(choice)) {
    const std::string type = tool["type"].text_or("function");
    if (type == "function" || type == "custom") names.insert(read_flat_name(tool));
    if (type == kSearchTool && declared_.contains(type)) names.insert(type);
    if (type != "namespace") continue;
    const std::string space = tool["name"].text();
    for (const auto& [name, origin] : declared_) {
      if (origin.space == space) names.insert(name);
    }
  }
  return names;
}

void ResponsesTools::read_choice(const Field& body) {
  read_tool_mode(body, conversation_);
  const Field choice = body["tool_choice"];
  if (!choice.json().is_object()) return;
  const std::string type = choice["type"].text();
  if (type == "allowed_tools") {
    allow_tools(choice, allowed_names(choice), conversation_);
  } else if (type == "function" || type == "custom" || type == kSearchTool) {
    conversation_.tool_choice = chat::ToolChoice::kRequired;
    conversation_.required_tool = type == kSearchTool ? type : read_flat_name(choice);
  } else {
    choice["type"].refuse("must be function, custom, tool_search or allowed_tools");
  }
}

}  // namespace reprise::server
