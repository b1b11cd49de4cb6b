// Hermes, Qwen2.5, Qwen3, Granite:
//   <tool_call>\n{"name": "zoom", "arguments": {"path": "a.png"}}\n</tool_call>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat hermes_format() {
  return {
      .written_by =
          [](std::string_view source) {
            return contains(source, "<tool_call>") &&
                   (contains(source, R"("arguments")") || contains(source, R"(\"arguments\")"));
          },
      .openers = {"<tool_call>"},
      .after_calls = "\n</tool_call>",
      .before_name = R"( { "name" : ")",
      .after_name = {R"(" , "arguments" : )"},
      .after_arguments = " }",
  };
}

}  // namespace reprise::chat
