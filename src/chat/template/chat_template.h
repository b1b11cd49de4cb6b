#pragma once

#include <string>
#include <vector>

#include "chat/template/jinja.h"

namespace reprise::chat {

// Templates expect the same conversation in slightly different forms. choose_style() finds the form
// that one template needs.
struct InputStyle {
  bool text_arguments = false;  // a call's arguments are a string of JSON, not an object
  bool null_content = false;    // a message with calls and no text has null for its content
  bool tools_as_text = false;   // the variable `functions` also has the tools, as JSON text
  bool thinking_parts = false;  // reasoning is a "thinking" part in a list of content parts
};

// A model's compiled chat template, with what is needed to give it its variables. TemplateCaps owns
// it, and a ConversationRenderer renders it. It does not change after set_style(), so any thread
// may use it.
class ChatTemplate {
 public:
  // `bos` and `eos` are the text of those tokens. Throws an Error if `source` does not compile.
  ChatTemplate(const std::string& source, std::string bos, std::string eos);

  // Not thread-safe: call it only before the template is shared.
  void set_style(const InputStyle& style) { style_ = style; }

 private:
  friend class ConversationRenderer;

  Jinja jinja_;
  std::string bos_;
  std::string eos_;
  std::vector<const char*> reasoning_keys_;  // the keys under which a message gets its reasoning
  InputStyle style_;
};

}  // namespace reprise::chat
