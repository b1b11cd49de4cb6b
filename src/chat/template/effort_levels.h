#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/json.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// The levels of reasoning effort that a chat template knows. Clients send `reasoning_effort`
// whatever the model is, and a template may raise an error on a level that it lacks. So "xhigh"
// becomes "high" for a template that has only "low", "medium" and "high".
//
// TemplateCaps owns it. It is immutable, so any thread may call it.
class EffortLevels {
 public:
  // Finds the levels by rendering the template with each of them.
  EffortLevels(const ChatTemplate& chat_template, std::string_view source);

  // Replaces `reasoning_effort` in the template's `arguments` with the nearest level that the
  // template knows, under the template's own name for the variable. If there is no such level, or
  // the word is not a standard one, the word is passed on unless the template refuses unknown
  // words.
  void translate(Json& arguments) const;

 private:
  std::string variable_ = "reasoning_effort";
  std::vector<int> levels_;  // indices into kLevels, highest first; empty if effort has no effect
  bool takes_any_ = true;    // the template accepts a word that it does not know
};

}  // namespace reprise::chat
