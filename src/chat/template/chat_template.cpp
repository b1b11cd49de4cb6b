#include "chat/template/chat_template.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {

ChatTemplate::ChatTemplate(const std::string& source, std::string bos, std::string eos)
    : jinja_(source), bos_(std::move(bos)), eos_(std::move(eos)) {
  // Families name a message's reasoning differently. The template is given each of these keys that
  // it seems to use, as in `message.thinking` or `message['thinking']`.
  for (const char* key : {"reasoning_content", "reasoning", "thinking", "tool_plan"}) {
    const auto is_named = [&](const char* prefix) {
      return contains(source, prefix + std::string(key));
    };
    if (std::ranges::any_of(std::array{".", "'", "\""}, is_named)) reasoning_keys_.push_back(key);
  }
}

}  // namespace reprise::chat
