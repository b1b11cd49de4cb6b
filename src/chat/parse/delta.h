#pragma once

#include <string>
#include <vector>

namespace reprise::chat {

// A further part of one tool call. Calls never interleave, and a Delta has at most one CallDelta
// for each call.
struct CallDelta {
  // Counts the reply's calls from 0.
  int index = 0;
  // The id that the server made up, and the tool's name. Only a call's first delta has them.
  std::string id;
  std::string name;
  // The id that the model generated, if its format has one. It can be relied on only if the reply
  // was parsed in one piece.
  std::string generated_id;
  // More of the text of a JSON object. The parts add up to a whole object unless the reply was cut.
  std::string arguments;
};

// What a further piece of a reply's text adds to the assistant's message. ReplyParser returns it,
// and the server streams its fields in this order. Content may still follow a call, in a later
// Delta. Passing a whole reply to ReplyParser::finish() gives one Delta with whole calls.
struct Delta {
  std::string reasoning;
  std::string content;
  std::vector<CallDelta> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
};

}  // namespace reprise::chat
