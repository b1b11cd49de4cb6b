#include "chat/parse/tool_format.h"

#include <array>

namespace reprise::chat {

std::string ToolFormat::spellings() const {
  const Texts singles{before_calls,    between_calls, after_calls, before_name,
                      after_arguments, before_key,    after_key,   quote};
  std::string all;
  for (const Texts* texts : {&openers, &after_name, &value_ends, &dividers, &singles}) {
    for (const std::string_view text : *texts) all += text;
  }
  return all;
}

const ToolFormat* find_tool_format(std::string_view template_source) {
  // Hermes is last, since others borrow its tags.
  static const std::array formats{gemma_format(), glm_format(),   harmony_format(),
                                  lfm_format(),   llama_format(), nemotron_format(),
                                  qwen_format(),  hermes_format()};
  for (const ToolFormat& format : formats) {
    if (format.written_by(template_source)) return &format;
  }
  return nullptr;
}

}  // namespace reprise::chat
