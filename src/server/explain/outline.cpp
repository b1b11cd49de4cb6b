#include "server/explain/outline.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/key.h"
#include "chat/text.h"

namespace reprise::server {
namespace {

Fingerprint shortened(Key key) {
  return static_cast<Fingerprint>(key.low);
}

// Hashes the trimmed text, since most templates trim it too. Empty text gives zero.
Key key_of_text(std::string_view text) {
  text = chat::trim(text);
  return text.empty() ? Key() : hash(text);
}

// The ids of tool calls are left out: some clients regenerate them, and most templates omit them.
MessagePrint print_of(const chat::Message& message) {
  Key content = key_of_text(message.content);
  for (const chat::Image& image : message.images) content = combine(content, image.key);
  Key calls;
  for (const chat::ToolCall& call : message.calls) {
    calls = combine(calls, combine(hash(call.name), hash(call.arguments.dump())));
  }
  return {static_cast<std::uint8_t>(message.role), shortened(content),
          shortened(key_of_text(message.reasoning)), shortened(calls)};
}

ChatPrint print_of(const chat::Conversation& conversation, const Field& name) {
  ChatPrint prints{.name = name.json().is_string() ? shortened(key_of_text(name.text())) : 0};
  for (const chat::Message& message : conversation.messages) {
    prints.messages.push_back(print_of(message));
  }
  return prints;
}

}  // namespace

void Outline::set_tools_print(Key tools_hash) {
  prints.tools = shortened(tools_hash);
}

Outline outline_of(const ParsedChat& chat, std::shared_ptr<const Json> body) {
  Outline outline{.prints = print_of(chat.conversation, Field(*body)["prompt_cache_key"]),
                  .origins = chat.origins};
  outline.conversation = [parse = chat.parse, held = std::move(body),
                          scope = chat.conversation.scope] {
    chat::Conversation again = parse(Field(*held)).conversation;
    again.scope = scope;
    return again;
  };
  return outline;
}

}  // namespace reprise::server
