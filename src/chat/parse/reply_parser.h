#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/parse/call_reader.h"
#include "chat/parse/delta.h"
#include "chat/parse/reasoning.h"
#include "chat/text.h"

namespace reprise::chat {

// Splits a reply's text as it arrives. The deltas add up to the same message however the text is
// cut. Only a block at the very start is reasoning, and a tool call ends it too. The white space
// around its tags and around calls is dropped.
class ReplyParser {
 public:
  // Without `calls`, a tool call is text like any other.
  ReplyParser(const ReasoningTags& tags, Opening opening, std::optional<CallReader> calls = {},
              ReasoningFormat format = ReasoningFormat::kApart);

  // Holds back text that may yet become a tag.
  Delta feed(std::string_view text);
  // Takes the last text and releases everything.
  Delta finish(std::string_view text);

 private:
  enum class State : std::uint8_t {
    kStart,
    kOpened,
    kReasoning,
    kClosed,
    kContent,
    kCalls,
    kCalled
  };

  Delta parse(std::string_view text, bool last);

  // Each moves text from `rest_` to `delta_`, and returns whether there may be more to move.
  bool advance();
  bool read_start();
  bool read_opened();
  bool read_reasoning();
  bool read_closed();
  bool read_content();
  bool read_calls();
  bool read_called();

  // The first of `tags`, or of the openers that a call follows.
  Found find_end(std::vector<std::string_view> tags);
  // Takes text that belongs to the reasoning block, tags included.
  void pass_block(std::size_t size);
  void add_reasoning(std::size_t size);
  void add_content(std::size_t size);

  ReasoningTags tags_;
  std::optional<CallReader> calls_;
  ReasoningFormat format_;
  State state_;
  bool owes_tag_;           // the prompt opened the block, and inline reasoning must show that
  bool at_message_ = true;  // no content has come since the start or a divider
  std::string held_;

  // Only within parse().
  std::string_view rest_;
  bool last_ = false;
  Delta delta_;
};

}  // namespace reprise::chat
