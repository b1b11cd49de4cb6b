#pragma once

#include <optional>
#include <span>
#include <string>

#include "chat/conversation.h"
#include "chat/jinja.h"

namespace reprise::chat {

// A template with the variables that chat templates expect. Immutable, so any thread may call it.
class ChatTemplate {
 public:
  struct Input {
    std::span<const Message> messages;
    std::span<const Message> more;  // follow `messages`
    bool generation_header = true;
  };

  // `bos` and `eos` are those tokens' spellings. Throws an Error if `source` does not compile.
  ChatTemplate(const std::string& source, std::string bos, std::string eos);

  // Renders `input` with the tools and template arguments of `conversation`. Throws kInvalid if the
  // template refuses it.
  std::string render(const Conversation& conversation, const Input& input) const;
  // The same for messages that nobody has sent, where a refusal is no fault.
  std::optional<std::string> try_render(const Conversation& conversation, const Input& input) const;

 private:
  Jinja jinja_;
  std::string bos_;
  std::string eos_;
};

}  // namespace reprise::chat
