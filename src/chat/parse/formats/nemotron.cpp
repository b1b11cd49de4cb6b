// Nemotron Nano 2:
//   <TOOLCALL>[{"name": "zoom", "arguments": {"path": "a.png"}}, ...]</TOOLCALL>
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat nemotron_format() {
  return {
      .written_by = [](std::string_view source) { return contains(source, "<TOOLCALL>"); },
      .openers = {"<TOOLCALL>"},
      .before_calls = " [",
      .between_calls = " ,",
      .after_calls = " ] </TOOLCALL>",
      .before_name = R"( { "name" : ")",
      .after_name = {R"(" , "arguments" : )"},
      .after_arguments = " }",
  };
}

}  // namespace reprise::chat
