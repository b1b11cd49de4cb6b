#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>

#include "chat/conversation.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// A conversation, handed to a template once for all the renders that a request needs. Immutable.
class ConversationRenderer {
 public:
  struct RenderOptions {
    std::size_t kept = std::numeric_limits<std::size_t>::max();  // of the conversation's messages
    std::span<const Message> appended;                           // follow those
    bool generation_header = true;
  };

  // `chat_template` must outlive it.
  ConversationRenderer(const ChatTemplate& chat_template, const Conversation& conversation);

  // Throws kInvalid if the template refuses the messages.
  std::string render(const RenderOptions& options) const;
  // For messages that nobody has sent, where a refusal is no fault. Then the text is empty.
  std::string try_render(const RenderOptions& options) const;

 private:
  Jinja::Variables variables(const Json& others, std::span<const Json> tools,
                             std::span<const Message> messages) const;
  void add_message(std::string& out, const Message& message) const;

  const ChatTemplate* template_;
  Jinja::Variables variables_;
};

}  // namespace reprise::chat
