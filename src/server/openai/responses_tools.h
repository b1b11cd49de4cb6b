#pragma once

#include <set>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "server/fields/conversations.h"
#include "server/http/field.h"

namespace reprise::server {

// The name that the model sees, of a call or a choice.
std::string parse_flat_name(const Field& field);

// Gathers the tools of a request to /v1/responses, which its items can add to.
class ResponsesTools {
 public:
  // Both must outlive it.
  ResponsesTools(chat::Conversation& conversation, DeclaredTools& declared)
      : conversation_(conversation), declared_(declared) {}

  // Adds `owner`'s `tools` to those that the prompt opens with, but for the deferred ones.
  void list(const Field& owner);
  // Makes `item`'s `tools` callable, and returns the text that shows them to the model.
  std::string load(const Field& item);
  // Applies the `tools` of a configuration_update, and returns the text that tells the model.
  std::string update(const Field& change);
  // Once it has all tools.
  void parse_choice(const Field& body);

 private:
  struct ParsedTool {
    Field field;
    DeclaredTool origin;
    std::string name;  // that the model sees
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
  std::set<std::string> shown_;    // the names of those whose schema the model has seen
  std::set<std::string> removed_;  // these stay in the prompt, but may not be called
};

}  // namespace reprise::server
