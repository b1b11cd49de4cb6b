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

// A place in a chat's prompt.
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
  std::size_t call = 0;     // and into that message's calls
  std::size_t depth = 0;    // bytes of the part that come before the place

  bool is_in_message() const { return part >= Part::kRole; }
};

// Where a conversation's messages lie in its prompt. It looks for each text in the prompt's
// spelling, in order, so it renders nothing and knows no model's markers. A text that the template
// left out or respelled is not found, and counts as the template's own. Immutable.
class PromptLayout {
 public:
  PromptLayout(const chat::Conversation& conversation, TokenView prompt,
               const engine::Vocabulary& vocabulary, const chat::ReplyFormat& format);

  std::string_view text() const { return text_; }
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
  std::vector<std::size_t> starts_;     // of each token in `text_`, and then its size
  std::vector<FoundText> found_texts_;  // in order
  std::size_t unmatched_bytes_ = 0;     // bytes that may lie between the last piece and the next
};

}  // namespace reprise::server
