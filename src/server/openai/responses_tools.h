#pragma once

#include <set>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "server/fields/conversations.h"
#include "server/http/field.h"

namespace reprise::server {

// Returns the name under which the model sees the tool that a call or a tool choice refers to. A
// namespace is joined to the name with "__".
std::string parse_flat_name(const Field& field);

// Collects the tools of one request to /v1/responses. Items in the middle of the input can add,
// redefine and remove tools. Such a change is announced in a message where possible, so that the
// list of tools at the start of the prompt, and with it the cached prefix, stays the same.
//
// parse_responses() owns it while it parses. A method throws kInvalid for a malformed tool.
class ResponsesTools {
 public:
  // It fills in `conversation` and `declared`, which must outlive it.
  ResponsesTools(chat::Conversation& conversation, DeclaredTools& declared)
      : conversation_(conversation), declared_(declared) {}

  // Adds the `tools` of `owner` to the list at the start of the prompt. Deferred tools are
  // declared, but not shown until they are loaded.
  void list(const Field& owner);
  // Makes `item`'s `tools` callable, and returns the text that shows them to the model.
  std::string load(const Field& item);
  // Applies the `tools` of a configuration_update, and returns the text that tells the model.
  std::string update(const Field& change);
  // Parses `tool_choice`. Call it after all tools have been added.
  void parse_choice(const Field& body);

 private:
  struct ParsedTool {
    Field field;
    DeclaredTool origin;
    std::string name;  // the flat name that the model sees
    Json function;
  };

  static std::vector<ParsedTool> parse_tools_of(const Field& owner);
  static void add_tool_or_namespace(const Field& tool, std::vector<ParsedTool>& parsed_tools);
  static void add_parsed_tool(const Field& tool, const std::string& space,
                              std::vector<ParsedTool>& parsed_tools);
  bool declare(const ParsedTool& parsed);
  std::string define(ParsedTool parsed);
  std::string enable(const Field& items);
  std::set<std::string> names_of(const Field& reference) const;
  void leave_out_removed(const Field& choice);

  chat::Conversation& conversation_;
  DeclaredTools& declared_;
  std::set<std::string> shown_;    // tools whose schema the model has been shown
  std::set<std::string> removed_;  // these stay in the prompt, but may not be called
};

}  // namespace reprise::server
