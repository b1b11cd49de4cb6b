#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reasoning.h"

namespace reprise::chat {

// More of one tool call. Calls come one after another, and a Delta has at most one entry for each.
struct CallDelta {
  int index = 0;          // counts the reply's calls from 0
  std::string id;         // only in a call's first delta
  std::string name;       // the same
  std::string arguments;  // more of a JSON object's text, which is whole unless the reply was cut
};

// What some more of a reply's text adds to the assistant's message, in the order of its fields.
// Content may follow a call, in a later Delta. Feeding a whole reply to finish() gives whole calls.
struct Delta {
  std::string reasoning;
  std::string content;
  std::vector<CallDelta> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
};

// Splits a reply's text as it arrives. The deltas add up to the same message however the text is
// cut. Only a block at the very start is reasoning, and the white space around its tags is dropped.
class ReplyParser {
 public:
  // `thinking` says that the prompt has already opened the block.
  ReplyParser(const ReasoningTags& tags, bool thinking);

  // Holds back text that may yet become a tag.
  Delta feed(std::string_view text);
  // Takes the last text and releases everything.
  Delta finish(std::string_view text);

 private:
  enum class State : std::uint8_t { kStart, kOpened, kReasoning, kClosed, kContent };

  // Each moves text from `held_` and returns whether the state changed.
  bool advance(Delta& delta);
  bool read_start();
  bool read_reasoning(Delta& delta);
  bool read_closed();

  ReasoningTags tags_;
  State state_;
  std::string held_;
};

}  // namespace reprise::chat
