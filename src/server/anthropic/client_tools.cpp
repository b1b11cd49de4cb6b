#include "server/anthropic/client_tools.h"

#include <nlohmann/json.hpp>

#include <format>
#include <string>
#include <utility>

#include "server/fields/tool_fields.h"

namespace reprise::server {
namespace {

Json typed(const char* type, const char* description) {
  return {{"type", type}, {"description", description}};
}

Json one_of(Json names) {
  return {{"type", "string"}, {"enum", std::move(names)}};
}

Json integers(int count, const char* description) {
  Json schema = typed("array", description);
  schema.update({{"items", {{"type", "integer"}}}, {"minItems", count}, {"maxItems", count}});
  return schema;
}

Json defined_tool(const std::string& description, Json properties, Json required) {
  return {{"description", description},
          {"parameters",
           {{"type", "object"},
            {"properties", std::move(properties)},
            {"required", std::move(required)}}}};
}

Json bash_tool() {
  return defined_tool(
      "Runs a command in a bash shell, which keeps its folder and variables between calls.",
      {{"command", typed("string", "The command. Required unless restart is true.")},
       {"restart", typed("boolean", "Starts a new shell.")}},
      Json::array());
}

// The arguments that the editor and memory tools share. `inserted` is the name of the argument that
// carries the text for the `insert` command, which differs between versions.
Json file_arguments(Json commands, const char* inserted) {
  Json all{
      {"command", one_of(std::move(commands))},
      {"path", typed("string", "The file, or for view also a folder.")},
      {"view_range", integers(2, "For view: the first and last line, from 1. -1 is the end.")},
      {"file_text", typed("string", "For create: the whole content.")},
      {"old_str", typed("string", "For str_replace: text that occurs exactly once.")},
      {"new_str", typed("string", "For str_replace: the text that takes its place.")},
      {"insert_line", typed("integer", "For insert: the line to insert after. 0 is the top.")}};
  all[inserted] = all.contains(inserted)
                      ? typed("string", "For str_replace and insert: the new text.")
                      : typed("string", "For insert: the new text.");
  return all;
}

Json editor_tool(const std::string& version) {
  Json commands = Json::array({"view", "create", "str_replace", "insert"});
  if (version < "20250429") commands.push_back("undo_edit");
  return defined_tool(
      "Views, creates and edits text files.",
      file_arguments(std::move(commands), version < "20250728" ? "new_str" : "insert_text"),
      Json::array({"command", "path"}));
}

Json memory_tool() {
  Json arguments = file_arguments(
      Json::array({"view", "create", "str_replace", "insert", "delete", "rename"}), "insert_text");
  arguments["path"] =
      typed("string", "A file or folder under /memories. Required, but for rename.");
  arguments["old_path"] = typed("string", "For rename: the present path.");
  arguments["new_path"] = typed("string", "For rename: the new path.");
  return defined_tool(
      "Keeps your notes as files under /memories, which outlast this conversation. View that "
      "folder before you start a task, and record there what you will need later.",
      std::move(arguments), Json::array({"command"}));
}

Json computer_tool(const Field& tool, const std::string& version) {
  Json actions =
      Json::array({"screenshot", "cursor_position", "mouse_move", "left_click", "right_click",
                   "middle_click", "double_click", "left_click_drag", "type", "key"});
  Json arguments{{"action", nullptr},
                 {"coordinate", integers(2, "The target: x and y, in pixels from the top left.")},
                 {"text", typed("string", "The text to type, or keys such as ctrl+s.")}};
  if (version >= "20250124") {
    for (const char* action :
         {"triple_click", "left_mouse_down", "left_mouse_up", "scroll", "hold_key", "wait"}) {
      actions.push_back(action);
    }
    arguments["start_coordinate"] = integers(2, "For left_click_drag: where it starts.");
    arguments["scroll_direction"] = one_of(Json::array({"up", "down", "left", "right"}));
    arguments["scroll_amount"] = typed("integer", "For scroll: clicks of the wheel.");
    arguments["duration"] = typed("number", "For hold_key and wait: seconds.");
  }
  if (tool["enable_zoom"].flag_or(false)) {
    actions.push_back("zoom");
    arguments["region"] = integers(4, "For zoom: left, top, right and bottom.");
  }
  arguments["action"] = one_of(std::move(actions));
  return defined_tool(
      std::format("Uses the mouse and keyboard, and shows the screen of {} by {} pixels.",
                  tool["display_width_px"].integer(1), tool["display_height_px"].integer(1)),
      std::move(arguments), Json::array({"action"}));
}

Json wait_tool(const Field& tool) {
  std::string description = "Waits until a tool that is still running has its result.";
  if (const Field most = tool["max_wait_seconds"])
    description += std::format(" One wait lasts at most {} seconds.", most.integer(0));
  return defined_tool(description, {{"timeout_seconds", typed("integer", "The longest to wait.")}},
                      Json::array());
}

// A tool's type is a family and a date, as in "bash_20250124". An unknown date gets the latest
// definition before that date.
std::optional<Json> definition_of(const Field& tool) {
  const std::string type = tool["type"].text_or("");
  const std::size_t cut = type.rfind('_');
  if (cut == std::string::npos) return std::nullopt;
  const std::string family = type.substr(0, cut);
  const std::string version = type.substr(cut + 1);
  if (family == "bash") return bash_tool();
  if (family == "text_editor") return editor_tool(version);
  if (family == "memory") return memory_tool();
  if (family == "computer") return computer_tool(tool, version);
  if (family == "wait") return wait_tool(tool);
  return std::nullopt;
}

}  // namespace

std::optional<Json> parse_client_tool(const Field& tool) {
  const std::optional<Json> definition = definition_of(tool);
  if (!definition) return std::nullopt;
  Json function = parse_function(tool, tool["input_schema"]);
  function.update(*definition);
  return function;
}

}  // namespace reprise::server
