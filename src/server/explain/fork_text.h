#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/past_request.h"
#include "server/explain/prompt_layout.h"

namespace reprise::server {

// The text of a prompt and of an earlier path, around their fork. It tells what fingerprints
// cannot: how large a change is, and what became of a reply. `layout` must outlive it.
class ForkText {
 public:
  ForkText(const PromptLayout& layout, const EarlierPath& earlier,
           const engine::Vocabulary& vocabulary);

  // The first byte of the prompt's text in which the two differ.
  std::size_t byte() const { return fork_byte_; }
  // Whether a few words changed in a line, and more of it stayed.
  bool is_small_edit() const;
  // Whether a date or a number changed, and the text around it stayed.
  bool is_stamp() const;
  // Whether the earlier turn ended here, where the prompt's goes on.
  bool ended_here() const { return fork_byte_ >= earlier_turn_end_; }
  // Whether the prompt has a reply that ends at byte `end` as the model wrote it, or a start of it.
  // One that was cut short, split into other tokens or rendered without its empty block of
  // reasoning forks, although nobody changed it.
  bool has_reply_as_generated(std::size_t end, const chat::ReplyFormat& format) const;
  // Whether only the earlier path has reasoning at the fork, in a block that opens after `from`.
  bool lacks_reasoning(std::size_t from, const chat::ReplyFormat& format) const;

 private:
  std::string changed_text(bool within_line) const;
  std::string_view earlier_text_from(std::size_t byte) const;

  std::string_view prompt_text_;
  std::size_t excerpt_start_ =
      0;  // the byte at which `earlier_text_` begins, a little before the fork
  std::string earlier_text_;
  std::size_t fork_byte_ = 0;
  std::size_t earlier_turn_end_ =
      std::string::npos;         // the byte of the earlier path's next control token
  std::size_t message_end_ = 0;  // the same in the prompt, or a bound on it
  std::size_t part_start_ = 0;   // where the text that has the fork begins
};

}  // namespace reprise::server
