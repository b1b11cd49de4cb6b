#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/key.h"
#include "chat/conversation.h"

namespace reprise::chat {

// A request's tools as JSON text, and a hash of each. An agent sends all its tools with every
// request, so PromptBuilder serialises them once for ToolMemory, Replay and Prompt::tools_hash.
struct SerializedTools {
  std::string json;         // an array of all the tools, or "" if there are none
  std::vector<Key> hashes;  // of each tool's text, in order
};

inline SerializedTools serialize_tools(const Conversation& conversation) {
  SerializedTools tools;
  for (const Json& tool : conversation.tools) {
    const std::string text = tool.dump();
    tools.json.append(tools.json.empty() ? "[" : ",").append(text);
    tools.hashes.push_back(hash(text));
  }
  if (!tools.json.empty()) tools.json += ']';
  return tools;
}

// Combines `key` with each of `hashes` in turn.
inline Key combine_all(Key key, std::span<const Key> hashes) {
  for (const Key next : hashes) key = combine(key, next);
  return key;
}

}  // namespace reprise::chat
