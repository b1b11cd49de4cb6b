// Qwen3-Coder, Qwen3.5 and later, Nemotron 3, Step:
//   <tool_call>\n<function=zoom>\n<parameter=path>\na.png\n</parameter>\n</function>\n</tool_call>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat qwen_format() {
  return {
      .written_by =
          [](std::string_view source) {
            return contains(source, "<tool_call>") && contains(source, "<parameter=");
          },
      .openers = {"<tool_call>"},
      .after_calls = "\n</tool_call>",
      .before_name = "\n<function=",
      .after_name = {">"},
      .after_arguments = "\n</function>",
      .values = Values::kRaw,
      .before_key = "\n<parameter=",
      .after_key = ">",
      .value_lead = "\n",
      // With a line break on neither side, the tag is part of the value.
      .value_ends = {"\n</parameter>", "</parameter>\n"},
  };
}

}  // namespace reprise::chat
