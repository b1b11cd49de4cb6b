// LFM2 and LFM2.5, which write Python:
//   <|tool_call_start|>[zoom(path="a.png", by=2), ...]<|tool_call_end|>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat lfm_format() {
  return {
      .written_by =
          [](std::string_view source) {
            return contains(source, "<|tool_call_start|>") ||
                   contains(source, "<|tool_list_start|>");
          },
      .openers = {"<|tool_call_start|>"},
      .before_calls = "[",
      .between_calls = ", ",
      .after_calls = "]<|tool_call_end|>",
      .after_name = {"("},
      .after_arguments = ")",
      .values = Values::kLiteral,
      .after_key = "=",
      .between_arguments = ", ",
  };
}

}  // namespace reprise::chat
