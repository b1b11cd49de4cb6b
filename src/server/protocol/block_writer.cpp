#include "server/protocol/block_writer.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "server/protocol/reply_json.h"

namespace reprise::server {

std::string BlockWriter::events(const Output& output) {
  const std::string events = begin(output.usage);
  return events + (output.is_idle() ? heartbeat_events() : add(output.delta));
}

std::string BlockWriter::last_events(const ReplyOutcome& finished) {
  std::string events = begin(finished.usage);
  if (!blocks_.empty()) events += close_events(reached_limit(finished.ending));
  return events + end_events(finished);
}

Json BlockWriter::document(const Output& output, const ReplyOutcome& finished) {
  add(output.delta);  // builds the blocks; the events are discarded
  return whole_document(finished);
}

std::string BlockWriter::begin(const scheduler::Usage& usage) {
  return std::exchange(begun_, true) ? "" : start_events(usage);
}

std::string BlockWriter::add(const chat::Delta& delta) {
  using enum ContentBlock::Kind;
  std::string events;
  const auto add_calls = [&](bool are_new) {
    for (const chat::CallDelta& call : delta.calls) {
      if (call.id.empty() == are_new) continue;
      events += add({.kind = kCall, .call_id = call.id, .name = call.name, .text = call.arguments});
    }
  };
  add_calls(/*are_new=*/false);  // finish the open call before any text closes it
  if (!delta.reasoning.empty()) events += add({.kind = kReasoning, .text = delta.reasoning});
  if (!delta.content.empty()) events += add({.kind = kText, .text = delta.content});
  add_calls(/*are_new=*/true);
  return events;
}

// Extends the open block with `part`, or starts a new block if `part` is of another kind or a new
// call.
std::string BlockWriter::add(ContentBlock part) {
  const std::string text = std::exchange(part.text, "");
  std::string events;
  if (blocks_.empty() || blocks_.back().kind != part.kind || !part.call_id.empty()) {
    if (!blocks_.empty()) events = close_events(/*cut_short=*/false);
    blocks_.push_back(std::move(part));
    events += open_events();
  }
  blocks_.back().text += text;
  return text.empty() ? events : events + delta_events(text);
}

}  // namespace reprise::server
