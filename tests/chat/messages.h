#pragma once

#include <string>

#include "chat/conversation.h"

namespace reprise::chat {

inline Message rules(const std::string& text) {
  return {.role = Role::kSystem, .content = text};
}

inline Message user(const std::string& text) {
  return {.role = Role::kUser, .content = text};
}

inline Message assistant(const std::string& text, const std::string& reasoning = "") {
  return {.role = Role::kAssistant, .content = text, .reasoning = reasoning};
}

inline Message call(const std::string& text, const std::string& reasoning) {
  Message message = assistant(text, reasoning);
  message.calls.push_back({.id = "call00001", .name = "zoom", .arguments = {{"by", 2}}});
  return message;
}

inline Message result(const std::string& text) {
  return {.role = Role::kTool, .content = text, .call_id = "call00001"};
}

}  // namespace reprise::chat
