#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/json.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// The levels of reasoning effort that a template has. Clients send theirs whatever the model.
class EffortLevels {
 public:
  EffortLevels(const ChatTemplate& chat_template, std::string_view source);

  // Changes the `reasoning_effort` in `arguments` to the nearest level, under the template's name
  // for it. One that is no level here is dropped if the template would refuse it.
  void translate(Json& arguments) const;

 private:
  std::string variable_ = "reasoning_effort";
  std::vector<int> levels_;  // ranks, from the highest. None if the template ignores the effort
  bool takes_any_ = true;
};

}  // namespace reprise::chat
