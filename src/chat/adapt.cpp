#include "chat/adapt.h"

#include <algorithm>
#include <string>
#include <utility>

#include "chat/reply_parser.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

bool renders_in_order(const ChatTemplate& chat_template, const std::vector<Message>& messages) {
  const std::string text = Script(chat_template, {messages}).try_render({});
  std::size_t at = 0;
  return std::ranges::all_of(messages, [&](const Message& message) {
    at = text.find(message.content, at);
    return at != std::string::npos;
  });
}

void append_paragraph(std::string& text, const std::string& more) {
  if (!text.empty() && !more.empty()) text += "\n\n";
  text += more;
}

// Some clients send reasoning back as a think block at the start of the content.
void lift_think_block(Message& message, const ReasoningTags& tags) {
  if (!trim_start(message.content).starts_with(tags.open)) return;
  Delta parts = ReplyParser(tags, Opening::kFresh).finish(message.content);
  if (message.reasoning.empty()) message.reasoning = std::move(parts.reasoning);
  message.content = std::move(parts.content);
}

void adapt_assistant(Message& message, const Abilities& abilities, const ReasoningTags& tags) {
  lift_think_block(message, tags);
  lift_think_block(message, kThinkTags);
  if (!abilities.full_call && !message.calls.empty() && !message.reasoning.empty()) {
    append_paragraph(message.reasoning, std::exchange(message.content, {}));
  }
}

// Templates that print a result's tool find its name here, and clients give only the call's id.
void name_result(Message& result, const std::vector<Message>& earlier) {
  const auto caller =
      std::ranges::find(earlier.rbegin(), earlier.rend(), Role::kAssistant, &Message::role);
  if (caller == earlier.rend() || !result.name.empty()) return;
  const auto call = std::ranges::find(caller->calls, result.call_id, &ToolCall::id);
  if (call != caller->calls.end()) result.name = call->name;
}

// A system message that the template cannot take joins the input before it: a turn of its own would
// break the roles' alternation, and make the template drop the reasoning of a tool loop.
// Returns whether it opened a user turn, which the next user message must then join.
bool add_system(std::vector<Message>& out, Message message, const Abilities& abilities) {
  const bool opening = out.size() == 1 && out.back().role == Role::kSystem;
  const bool native = out.empty() ? abilities.system : abilities.late_system && !opening;
  if (native) {
    out.push_back(std::move(message));
    return false;
  }
  if (!out.empty() && out.back().role != Role::kAssistant) {
    append_paragraph(out.back().content, message.content);
  } else {
    out.push_back({.role = Role::kUser, .content = std::move(message.content)});
  }
  return out.back().role == Role::kUser;
}

// Makes each further call a message of its own, after the result of the call before it.
std::vector<Message> one_call_each(std::vector<Message> messages) {
  for (auto at = messages.begin(); at != messages.end(); ++at) {
    if (at->calls.size() < 2) continue;
    Message rest{.role = Role::kAssistant, .calls = {at->calls.begin() + 1, at->calls.end()}};
    at->calls.resize(1);
    const auto results = at + 1;
    const auto is_result = [](const Message& message) { return message.role == Role::kTool; };
    const auto end = std::find_if_not(results, messages.end(), is_result);
    const auto own = std::ranges::find(results, end, at->calls.front().id, &Message::call_id);
    if (own != end) std::rotate(results, own, own + 1);
    at = messages.insert(results == end ? end : results + 1, std::move(rest)) - 1;
  }
  return messages;
}

bool renders_many_calls(const ChatTemplate& chat_template, const Message& user) {
  Message calls{.role = Role::kAssistant};
  const auto renders = [&](const std::string& name) {
    calls.calls.push_back({.id = "12345678" + std::to_string(calls.calls.size()), .name = name});
    return contains(Script(chat_template, {{user, calls}}).try_render({}), name);
  };
  return !renders("first_tool") || renders("second_tool");
}

}  // namespace

Abilities find_abilities(const ChatTemplate& chat_template) {
  const Message system{.role = Role::kSystem, .content = "(rules)"};
  const Message late{.role = Role::kSystem, .content = "(more rules)"};
  const Message user{.role = Role::kUser, .content = "(question)"};
  const Message answer{.role = Role::kAssistant, .content = "(answer)"};
  const auto takes_call = [&](const std::string& reasoning) {
    Message call = answer;
    call.reasoning = reasoning;
    call.calls.push_back({.id = "123456789", .name = "look"});
    return renders_in_order(chat_template, {user, call});
  };
  return {.system = renders_in_order(chat_template, {system, user}),
          .late_system = renders_in_order(chat_template, {system, user, answer, late, user}),
          .full_call = takes_call("(thought)") || !takes_call(""),
          .many_calls = renders_many_calls(chat_template, user)};
}

std::vector<Message> adapt(std::vector<Message> messages, const Abilities& abilities,
                           const ReasoningTags& tags) {
  std::vector<Message> out;
  bool user_turn_open = false;
  for (Message& message : messages) {
    if (message.role == Role::kSystem) {
      user_turn_open = add_system(out, std::move(message), abilities);
    } else if (std::exchange(user_turn_open, false) && message.role == Role::kUser) {
      append_paragraph(out.back().content, message.content);
    } else {
      if (message.role == Role::kAssistant) adapt_assistant(message, abilities, tags);
      if (message.role == Role::kTool) name_result(message, out);
      out.push_back(std::move(message));
    }
  }
  return abilities.many_calls ? out : one_call_each(std::move(out));
}

}  // namespace reprise::chat
