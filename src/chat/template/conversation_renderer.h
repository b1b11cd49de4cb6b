#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>

#include "chat/conversation.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// Renders one conversation through a chat template. A request needs several renders that differ
// only in their last messages: the prompt itself, shorter ones that find the positions for
// checkpoints, and one that shows how the reply will look in the next turn. So the conversation is
// converted to the template's variables once, in the constructor.
//
// It is immutable, so any thread may call it. Copies share the variables.
class ConversationRenderer {
 public:
  struct RenderOptions {
    // Render only this many of the conversation's first messages, and then `appended`.
    std::size_t kept = std::numeric_limits<std::size_t>::max();
    std::span<const Message> appended;
    bool generation_header = true;
  };

  // `chat_template` must outlive this, but `conversation` need not.
  ConversationRenderer(const ChatTemplate& chat_template, const Conversation& conversation);

  // Throws a kInvalid Error if the template refuses the messages.
  std::string render(const RenderOptions& options) const;
  // Returns "" if the template refuses. For messages that the server makes up itself, whose refusal
  // is not the client's fault.
  std::string try_render(const RenderOptions& options) const;

 private:
  Jinja::Variables variables(const Json& others, std::span<const Json> tools,
                             std::span<const Message> messages) const;
  void add_message(std::string& out, const Message& message) const;

  const ChatTemplate* template_;
  Jinja::Variables variables_;
};

}  // namespace reprise::chat
