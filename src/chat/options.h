#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/tokens.h"
#include "chat/format/reply_format.h"

namespace reprise::chat {

// Gives an image file's tokens, with the model's markers for an image. Throws kInvalid if it
// cannot.
using ImageTokenizer = std::function<Tokens(std::string_view file)>;

struct PromptOptions {
  std::string template_source;   // Jinja; empty is plain ChatML
  std::optional<bool> thinking;  // for requests that do not say; empty is on if the template can
  int thinking_budget = -1;      // the most that any request gets; -1 is no limit
  std::string budget_message;    // ends reasoning that has used that up
  ReasoningFormat reasoning_format = ReasoningFormat::kApart;
  bool prefill = true;                    // a last assistant's message is continued
  std::string template_arguments = "{}";  // a JSON object, for those that a request leaves out
  ImageTokenizer read_image;              // null takes no images
};

}  // namespace reprise::chat
