#pragma once

#include <string>
#include <vector>

namespace reprise::chat {

// More of one tool call. Calls come one after another, and a Delta has at most one entry for each.
struct CallDelta {
  int index = 0;             // counts the reply's calls from 0
  std::string id;            // only in a call's first delta
  std::string name;          // the same
  std::string generated_id;  // the model's own, if its format has one and the reply came whole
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

}  // namespace reprise::chat
