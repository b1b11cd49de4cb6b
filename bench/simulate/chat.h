#pragma once

#include <cstdint>
#include <vector>

#include "simulate/trace.h"

namespace reprise::simulate {

enum class Speaker : std::uint8_t { kSystem, kUser, kAssistant, kTool };

struct TraceMessage {
  Speaker role = Speaker::kUser;
  Texts content;
  Texts reasoning;
};
using TraceMessages = std::vector<TraceMessage>;

// Builds a trace from chat messages. It lays out their tokens as Qwen's chat template does.
class Recorder {
 public:
  // Adds a request with these messages to the trace, and returns its reply, which has `think`
  // tokens of reasoning and `say` tokens of content. The template drops all reasoning before the
  // latest user message, unless `keeps_reasoning`.
  TraceMessage ask(const TraceMessages& messages, Position think = 12, Position say = 12,
                   bool keeps_reasoning = false);

  Text text(Position length) { return trace.text(length); }
  TraceMessage system(Position length) { return {Speaker::kSystem, {text(length)}}; }
  TraceMessage user(Position length) { return {Speaker::kUser, {text(length)}}; }
  TraceMessage tool(Position length) { return {Speaker::kTool, {text(length)}}; }

  Trace trace;

 private:
  Texts header(Speaker role) const;

  Text start_ = text(1);
  Text end_ = text(2);
  Text system_ = text(7);
  Text user_ = text(5);
  Text assistant_ = text(10);
  Text result_ = text(3);
  Text think_ = text(2);
  Text end_think_ = text(4);
};

}  // namespace reprise::simulate
