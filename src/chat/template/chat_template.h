#pragma once

#include <string>
#include <vector>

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

}  // namespace reprise::chat
