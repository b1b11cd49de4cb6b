#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>

#include "chat/conversation.h"
#include "chat/template/jinja.h"

namespace reprise::chat {

// A template with the variables that chat templates expect. Immutable, so any thread may call it.
class ChatTemplate {
 public:
  // `bos` and `eos` are those tokens' spellings. Throws an Error if `source` does not compile.
  ChatTemplate(const std::string& source, std::string bos, std::string eos);

 private:
  friend class Script;

  Jinja jinja_;
  std::string bos_;
  std::string eos_;
};

// A conversation, handed to a template once for all the renders that a request needs. Immutable.
class Script {
 public:
  struct Take {
    std::size_t kept = std::numeric_limits<std::size_t>::max();  // of the conversation's messages
    std::span<const Message> more;                               // follow those
    bool generation_header = true;
  };

  // `chat_template` must outlive it.
  Script(const ChatTemplate& chat_template, const Conversation& conversation);

  // Throws kInvalid if the template refuses the messages.
  std::string render(const Take& take) const;
  // For messages that nobody has sent, where a refusal is no fault. Then the text is empty.
  std::string try_render(const Take& take) const;

 private:
  const Jinja* jinja_;
  Jinja::Variables variables_;
};

}  // namespace reprise::chat
