#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/past_request.h"
#include "server/explain/prompt_layout.h"

namespace reprise::server {

// Compares the text of a prompt and of an earlier cached path around their fork, the point where
// their tokens first differ. It answers what the messages' hashes cannot: how large a change is,
// and whether a reply came back altered. Only an excerpt of the earlier path is known.
//
// miss_reason.cpp makes one for each comparison. It is immutable, and `layout` must outlive it. All
// byte offsets are into the prompt's text.
class ForkText {
 public:
  ForkText(const PromptLayout& layout, const EarlierPath& earlier,
           const engine::Vocabulary& vocabulary);

  // The first byte of the prompt's text in which the two differ.
  std::size_t byte() const { return fork_byte_; }
  // Whether only a few words changed within a line, and more of the line stayed the same.
  bool is_small_edit() const;
  // Whether the change is small and involves a digit, as when a time stamp is updated.
  bool is_stamp() const;
  // Whether the earlier path's message ended at the fork, where the prompt's message goes on.
  bool ended_here() const { return fork_byte_ >= earlier_turn_end_; }
  // Whether the prompt's reply that ends at byte `end` is what the model generated, or a prefix of
  // that. A reply can fork although nobody edited it: it may have been cut short, tokenised
  // differently, or rendered without its empty reasoning block.
  bool has_reply_as_generated(std::size_t end, const chat::ReplyFormat& format) const;
  // Whether the earlier path has reasoning at the fork and the prompt has none. Only a reasoning
  // block that opens after byte `from` counts.
  bool lacks_reasoning(std::size_t from, const chat::ReplyFormat& format) const;

 private:
  std::string changed_text(bool within_line) const;
  std::string_view earlier_text_from(std::size_t byte) const;

  std::string_view prompt_text_;
  std::size_t excerpt_start_ = 0;  // where `earlier_text_` begins, a little before the fork
  std::string earlier_text_;
  std::size_t fork_byte_ = 0;
  std::size_t earlier_turn_end_ =
      // The offset of the earlier path's first control token after the fork.
      std::string::npos;
  std::size_t message_end_ = 0;  // where the prompt's message at the fork ends
  std::size_t part_start_ = 0;   // where the content, reasoning or call at the fork begins
};

}  // namespace reprise::server
