#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "chat/template/jinja.h"

namespace reprise::chat {

// Where templates differ in the form that they expect of the same conversation.
struct InputStyle {
  bool text_arguments = false;  // a call's arguments are JSON text
  bool null_content = false;    // a message with calls and no text has null for its content
  bool tools_as_text = false;   // the tools are also in `functions`, as JSON text
  bool thinking_parts = false;  // reasoning is a part of the content
};

// A template with the variables that chat templates expect. Immutable, so any thread may call it.
class ChatTemplate {
 public:
  // `bos` and `eos` are those tokens' spellings. Throws an Error if `source` does not compile.
  ChatTemplate(const std::string& source, std::string bos, std::string eos);

  // Only before anything else uses it.
  void set_style(const InputStyle& style) { style_ = style; }

 private:
  friend class ConversationRenderer;

  Jinja jinja_;
  std::string bos_;
  std::string eos_;
  std::vector<const char*> reasoning_keys_;
  InputStyle style_;
};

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
