#include "chat/template/normalize_messages.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "chat/parse/reply_parser.h"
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

// Templates that print a result's tool find its name in it, and clients give only the call's id.
void name_results(std::vector<Message>& messages) {
  std::map<std::string_view, std::string_view> names;  // of the last assistant's calls, by id
  for (Message& message : messages) {
    if (message.role == Role::kAssistant) names.clear();
    for (const ToolCall& call : message.calls) names.try_emplace(call.id, call.name);
    if (message.role != Role::kTool || !message.name.empty()) continue;
    if (const auto name = names.find(message.call_id); name != names.end())
      message.name = name->second;
  }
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

// Gives each call a message of its own, followed by its result or else by the first that is left.
void add_calls_in_turn(std::vector<Message>& out, Message caller, std::span<Message> results) {
  std::set<std::size_t> left;
  std::set<std::pair<std::string, std::size_t>> by_id;
  for (std::size_t i = 0; i < results.size(); ++i) {
    left.insert(i);
    by_id.emplace(results[i].call_id, i);
  }
  const std::vector<ToolCall> calls = std::exchange(caller.calls, {});
  for (const ToolCall& call : calls) {
    out.push_back(std::exchange(caller, {.role = Role::kAssistant}));
    out.back().calls = {call};
    if (left.empty() || &call == &calls.back()) continue;
    const auto own = by_id.lower_bound({call.id, 0});
    const std::size_t i = own != by_id.end() && own->first == call.id ? own->second : *left.begin();
    left.erase(i);
    by_id.erase({results[i].call_id, i});
    out.push_back(std::move(results[i]));
  }
  for (const std::size_t i : left) out.push_back(std::move(results[i]));
}

std::vector<Message> one_call_each(std::vector<Message> messages) {
  std::vector<Message> out;
  const auto is_result = [](const Message& message) { return message.role == Role::kTool; };
  for (auto at = messages.begin(); at != messages.end();) {
    Message& message = *at++;
    if (message.calls.size() < 2) {
      out.push_back(std::move(message));
      continue;
    }
    const auto end = std::find_if_not(at, messages.end(), is_result);
    add_calls_in_turn(out, std::move(message), {std::exchange(at, end), end});
  }
  return out;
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

std::vector<Message> normalize_messages(std::vector<Message> messages, const Abilities& abilities,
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
      out.push_back(std::move(message));
    }
  }
  name_results(out);
  return abilities.many_calls ? out : one_call_each(std::move(out));
}

}  // namespace reprise::chat
