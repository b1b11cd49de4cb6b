// Gemma 4:
//   <|tool_call>call:zoom{by:2,path:<|"|>a.png<|"|>}<tool_call|>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat gemma_format() {
  return {
      .written_by = [](std::string_view source) { return contains(source, "<|tool_call>call:"); },
      .openers = {"<|tool_call>"},
      .after_calls = "<tool_call|>",
      .before_name = "call:",
      .after_name = {"{"},
      .after_arguments = "}",
      .values = Values::kLiteral,
      .after_key = ": ",
      .between_arguments = ", ",
      .quote = R"(<|"|>)",
      .stop = "<|tool_response>",
  };
}

}  // namespace reprise::chat
