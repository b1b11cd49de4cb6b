#pragma once

#include <cstdint>
#include <vector>

#include "simulate/trace.h"

namespace reprise::simulate {

enum class Role : std::uint8_t { kSystem, kUser, kAssistant, kTool };

struct Message {
  Role role = Role::kUser;
  Blocks content;
  Blocks reasoning;
};
using Messages = std::vector<Message>;

// Records conversations in a trace, laid out as Qwen's template does.
class Recorder {
 public:
  // One request. Returns the reply. The template drops all reasoning before the latest user
  // message, unless `keeps_reasoning`.
  Message ask(const Messages& messages, Position think = 12, Position say = 12,
              bool keeps_reasoning = false);

  Block text(Position length) { return trace.text(length); }
  Message system(Position length) { return {Role::kSystem, {text(length)}}; }
  Message user(Position length) { return {Role::kUser, {text(length)}}; }
  Message tool(Position length) { return {Role::kTool, {text(length)}}; }

  Trace trace;

 private:
  Blocks header(Role role) const;

  Block start_ = text(1);
  Block end_ = text(2);
  Block system_ = text(7);
  Block user_ = text(5);
  Block assistant_ = text(10);
  Block result_ = text(3);
  Block think_ = text(2);
  Block end_think_ = text(4);
};

}  // namespace reprise::simulate
