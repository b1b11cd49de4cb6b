#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/tokens.h"
#include "chat/conversation.h"
#include "engine/model/vocabulary.h"

namespace reprise::server {

// A position in a chat's rendered prompt, in terms of the conversation.
struct PromptLocation {
  enum class Part : std::uint8_t {
    kTemplate,  // the template's own text before `message`, or after the last one
    kTools,
    kRole,
    kReasoning,
    kContent,
    kCall,
  };

  Part part = Part::kTemplate;
  std::size_t message = 0;  // an index into the conversation's messages
  std::size_t call = 0;     // for kCall, an index into that message's calls
  std::size_t depth = 0;    // the offset in bytes from the start of the part

  bool is_in_message() const { return part >= Part::kRole; }
};

// Maps between the bytes of a rendered prompt and the messages of its conversation, so that a cache
// miss can be traced to a message.
//
// It searches the detokenised prompt for each message's text, in order. It therefore renders no
// template, and needs no knowledge of a model's format. Text that the template dropped or rewrote
// is not found, and counts as the template's own. It is immutable, and keeps no reference to its
// arguments.
class PromptLayout {
 public:
  PromptLayout(const chat::Conversation& conversation, TokenView prompt,
               const engine::Vocabulary& vocabulary, const chat::ReplyFormat& format);

  std::string_view text() const { return text_; }
  // These convert between token positions and offsets into text().
  std::size_t byte_of(Position position) const { return starts_[position]; }
  Position position_of(std::size_t byte) const;
  PromptLocation location_of(std::size_t byte) const;
  // The byte at which the text of the first `count` messages ends.
  std::size_t end_of(std::size_t count) const;

 private:
  struct FoundText {
    PromptLocation location;
    std::size_t start = 0;
    std::size_t end = 0;
  };

  void add_message(const chat::Message& message, std::size_t index,
                   const chat::ReplyFormat& format);
  bool add(PromptLocation location, std::string_view text);

  std::string text_;
  std::vector<std::size_t> starts_;     // each token's offset in `text_`, and last its size
  std::vector<FoundText> found_texts_;  // in the order of the prompt
  // Extra bytes to search for the next text, to allow for earlier texts that were not matched.
  std::size_t unmatched_bytes_ = 0;
};

}  // namespace reprise::server
