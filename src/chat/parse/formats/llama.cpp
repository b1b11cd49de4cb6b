// Llama 3.1 to 3.3, where a call is the whole reply:
//   {"name": "zoom", "parameters": {"path": "a.png"}}
#include "chat/parse/tool_format.h"
#include "chat/text.h"

namespace reprise::chat {

ToolFormat llama_format() {
  return {
      .written_by =
          [](std::string_view source) {
            return contains(source, "ipython") && contains(source, R"("parameters": )");
          },
      .openers = {R"({"name")", R"({"type": "function", "name")", R"(<|python_tag|>{"name")",
                  R"(<|python_tag|>{"type": "function", "name")"},
      .anchored = true,
      .parallel = false,
      .before_name = R"( : ")",
      .after_name = {R"(" , "parameters" : )"},
      .after_arguments = " }",
  };
}

}  // namespace reprise::chat
