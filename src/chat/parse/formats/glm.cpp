// GLM 4.5 and later:
//   <tool_call>zoom<arg_key>path</arg_key><arg_value>a.png</arg_value></tool_call>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat glm_format() {
  return {
      .written_by =
          [](std::string_view source) {
            return contains(source, "<tool_call>") && contains(source, "<arg_key>");
          },
      .openers = {"<tool_call>"},
      .after_arguments = " </tool_call>",
      .values = Values::kRaw,
      .before_key = " <arg_key>",
      .after_key = "</arg_key> <arg_value>",
      .value_ends = {"</arg_value>"},
  };
}

}  // namespace reprise::chat
