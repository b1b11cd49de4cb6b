// gpt-oss, where a call is a message with a recipient, before or after its channel:
//   <|channel|>commentary to=functions.zoom <|constrain|>json<|message|>{"path": "a.png"}<|call|>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat harmony_format() {
  return {
      .written_by =
          [](std::string_view source) { return contains(source, "<|channel|>commentary"); },
      .openers = {" to=functions.", "<|channel|>commentary to=functions.",
                  "<|channel|>analysis to=functions."},
      .anchored = true,
      .parallel = false,
      .after_name = {"<|channel|>commentary json<|message|>",
                     "<|channel|>commentary <|constrain|> json<|message|>",
                     "<|channel|>commentary<|message|>", " <|constrain|> json<|message|>",
                     " json<|message|>", " code<|message|>", "<|message|>"},
      .dividers = {"<|end|><|start|>assistant", "<|channel|>commentary<|message|>",
                   "<|channel|>final<|message|>"},
      .stop = "<|call|>",
  };
}

}  // namespace reprise::chat
