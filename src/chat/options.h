#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/tokens.h"
#include "chat/format/reply_format.h"

namespace reprise::chat {

// Takes the bytes of an image file, and returns the tokens that stand for the image in a prompt,
// including the model's markers around an image. Throws a kInvalid Error for a file that it cannot
// decode.
using ImageTokenizer = std::function<Tokens(std::string_view file)>;

// The server's settings for PromptBuilder, which come from its flags and from the model.
struct PromptOptions {
  // The Jinja chat template. Empty selects plain ChatML.
  std::string template_source;
  // Whether the model reasons, for requests that do not say. Empty means yes, if the template can.
  std::optional<bool> thinking;
  // The most tokens of reasoning that any request gets, or -1 for no limit.
  int thinking_budget = -1;
  // Text that is forced before the closing tag when reasoning has used up its budget.
  std::string budget_message;
  ReasoningFormat reasoning_format = ReasoningFormat::kApart;
  // Whether the model continues a last message that is the assistant's, instead of answering it.
  bool continues_assistant = true;
  // A JSON object of template variables. A request's own values override them.
  std::string template_arguments = "{}";
  // The memory for tokens of text that has been tokenised before. See TokenMemo.
  std::size_t memo_bytes = std::size_t{32} << 20U;
  // Null if the model takes no images.
  ImageTokenizer tokenize_image;
};

}  // namespace reprise::chat
