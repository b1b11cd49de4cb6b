// A conversation as every protocol means it. All text is valid UTF-8.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "chat/json.h"

namespace reprise::chat {

enum class Role : std::uint8_t { kSystem, kUser, kAssistant, kTool };

struct ToolCall {
  std::string id;
  std::string name;
  Json arguments = Json::object();
};

struct Message {
  Role role = Role::kUser;
  std::string content;
  std::string name;  // of the speaker, or of the tool that gave this result

  std::string reasoning;        // an assistant's
  std::vector<ToolCall> calls;  // an assistant's
  std::string call_id;          // the call that a tool's result answers
};

struct Conversation {
  std::vector<Message> messages;
  // Each is {"name", "description", "parameters"}, with its keys as the client ordered them.
  std::vector<Json> tools;
  Json template_arguments = Json::object();  // such as enable_thinking
  bool generation_header = true;             // the prompt ends by opening the assistant's turn
};

}  // namespace reprise::chat
