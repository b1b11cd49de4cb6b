#include "chat/template/normalize_messages.h"

#include <algorithm>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "chat/parse/reply_parser.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// The content of a turn that the template requires, but that the client did not send or left empty.
constexpr const char* kNoMessage = "(no message)";
// The result for a call that has none, when a later call of the same message has one.
constexpr const char* kNoResult = "(no result)";

bool is_result(const Message& message) {
  return message.role == Role::kTool;
}

void append_paragraph(std::string& text, const std::string& more) {
  if (!text.empty() && !more.empty()) text += "\n\n";
  text += more;
}

// Some clients send reasoning back as a think block at the start of the content. This removes the
// block from the content, and makes it the reasoning unless the message already has some.
void lift_think_block(Message& message, const ReplyFormat& format) {
  std::string_view content = message.content;
  if (match_after_space(content, format.open()) != ParseStatus::kDone) return;
  ReplyFormat unprimed = format;
  unprimed.primer.clear();
  Delta parts = ReplyParser(unprimed, Opening::kFresh).finish(message.content);
  if (message.reasoning.empty()) message.reasoning = std::move(parts.reasoning);
  message.content = std::move(parts.content);
}

// Appends `results` in the order of the calls in `out.back()`. Clients send results in the order in
// which they finished, but most templates render no ids, so the model pairs results with calls by
// position. A result that names no call fills the first position that is left.
void add_results_in_order(std::vector<Message>& out, std::span<Message> results) {
  const std::vector<ToolCall> calls = out.back().calls;
  std::multimap<std::string, std::size_t> places;
  for (std::size_t i = 0; i < calls.size(); ++i) places.emplace(calls[i].id, i);
  std::map<std::size_t, Message*> answers;
  std::deque<Message*> others;
  for (Message& result : results) {
    const auto place = places.lower_bound(result.call_id);
    if (place == places.end() || place->first != result.call_id) {
      others.push_back(&result);
    } else {
      answers[places.extract(place).mapped()] = &result;
    }
  }
  for (std::size_t i = 0; !answers.empty(); ++i) {
    if (const auto answer = answers.extract(i)) {
      out.push_back(std::move(*answer.mapped()));
    } else if (!others.empty()) {
      out.push_back(std::move(*others.front()));
      others.pop_front();
    } else {
      out.push_back({.role = Role::kTool, .content = kNoResult, .call_id = calls[i].id});
    }
  }
  for (Message* other : others) out.push_back(std::move(*other));
}

// Applies add_results_in_order() after each message that has several calls.
std::vector<Message> order_results(std::vector<Message> messages) {
  std::vector<Message> out;
  for (auto at = messages.begin(); at != messages.end();) {
    out.push_back(std::move(*at++));
    if (out.back().calls.size() < 2) continue;
    const auto end = std::find_if_not(at, messages.end(), is_result);
    add_results_in_order(out, {std::exchange(at, end), end});
  }
  return out;
}

// Gives each result the name of its tool. Some templates render that name, but clients send only
// the call's id.
void name_results(std::vector<Message>& messages) {
  std::map<std::string_view, std::string_view> names;  // of the last assistant's calls, by id
  for (Message& message : messages) {
    if (message.role == Role::kAssistant) names.clear();
    for (const ToolCall& call : message.calls) names.try_emplace(call.id, call.name);
    if (message.role != Role::kTool || !message.name.empty()) continue;
    const auto name = names.find(message.call_id);
    message.name = name == names.end() ? "unknown" : name->second;
  }
}

// Turns calls into plain sentences, for a model that has no format for calls.
void quote_calls(std::vector<Message>& messages) {
  for (Message& message : messages) {
    for (const ToolCall& call : std::exchange(message.calls, {})) {
      append_paragraph(message.content,
                       "I call the tool " + call.name + ": " + call.arguments.dump());
    }
  }
}

// Turns a result that the template would refuse or drop into a user's message.
void quote_results(std::vector<Message>& messages, const Abilities& abilities) {
  bool follows_call = false;
  for (Message& message : messages) {
    if (message.role != Role::kTool) {
      follows_call = !message.calls.empty();
    } else if (!(follows_call ? abilities.results : abilities.stray_results)) {
      message = {.content = "The tool " + message.name + " gave:\n" + message.content};
    }
  }
}

void fill_empty(std::vector<Message>& messages) {
  for (Message& message : messages) {
    const bool speaks = message.role == Role::kUser || message.role == Role::kAssistant;
    if (speaks && message.content.empty() && message.calls.empty()) message.content = kNoMessage;
  }
}

// Inserts a user's message after the system prompt, if the template needs one there and none is.
void add_opening_question(std::vector<Message>& messages, const Abilities& abilities) {
  const auto first = std::ranges::find_if(
      messages, [](const Message& message) { return message.role != Role::kSystem; });
  const bool has_user = std::ranges::count(messages, Role::kUser, &Message::role) > 0;
  if (has_user && first->role == Role::kUser) return;
  const bool greets = has_user && first->role == Role::kAssistant && first->calls.empty();
  if (!(greets ? abilities.greeting : abilities.no_question)) {
    messages.insert(first, {.content = kNoMessage});
  }
}

// Makes the user's and the assistant's messages alternate, for a template that insists on it. Calls
// and their results count as neither. Adjacent messages of one role are joined, and if other
// messages lie between the two, a filler of the other role is inserted.
std::vector<Message> alternate(std::vector<Message> messages) {
  std::vector<Message> out;
  Role last = Role::kSystem;
  for (Message& message : messages) {
    const Role role = message.role;
    const bool counts = role == Role::kUser || (role == Role::kAssistant && message.calls.empty());
    if (counts && std::exchange(last, role) == role) {
      if (out.back().role == role && out.back().calls.empty()) {
        append_paragraph(out.back().reasoning, message.reasoning);
        append_paragraph(out.back().content, message.content);
        continue;
      }
      out.push_back(
          {.role = role == Role::kUser ? Role::kAssistant : Role::kUser, .content = kNoMessage});
    }
    out.push_back(std::move(message));
  }
  return out;
}

// Appends a system message to `out`. If the template cannot take one there, its text joins the
// previous message, unless that is the assistant's, in which case it becomes a user's message. A
// turn of its own would break the alternation of roles, and would make the template drop the
// reasoning of a tool loop.
//
// Returns whether the text ended up in a user's message, which the next user's message must then
// join.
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

// Gives each call of `caller` a message of its own, followed by its result. The first message keeps
// the content and the reasoning, and any surplus results come last.
void add_calls_in_turn(std::vector<Message>& out, Message caller, std::span<Message> results) {
  const std::vector<ToolCall> calls = std::exchange(caller.calls, {});
  auto result = results.begin();
  for (const ToolCall& call : calls) {
    out.push_back(std::exchange(caller, {.role = Role::kAssistant}));
    out.back().calls = {call};
    if (result != results.end()) out.push_back(std::move(*result++));
  }
  std::move(result, results.end(), std::back_inserter(out));
}

// For a template that renders only one call in a message.
std::vector<Message> one_call_each(std::vector<Message> messages) {
  std::vector<Message> out;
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

}  // namespace

Message normalize_reply(Message message, const Abilities& abilities, const ReplyFormat& format) {
  // A client may use `<think>` even for a model whose own tags differ.
  static const ReplyFormat think;
  lift_think_block(message, format);
  lift_think_block(message, think);
  if (!abilities.full_call && !message.calls.empty() && !message.reasoning.empty()) {
    append_paragraph(message.reasoning, std::exchange(message.content, {}));
  }
  return message;
}

std::vector<Message> normalize_messages(std::vector<Message> messages, const Abilities& abilities,
                                        const ReplyFormat& format) {
  std::vector<Message> out;
  bool user_turn_open = false;
  for (Message& message : order_results(std::move(messages))) {
    if (message.role == Role::kSystem) {
      user_turn_open = add_system(out, std::move(message), abilities);
    } else if (std::exchange(user_turn_open, false) && message.role == Role::kUser) {
      append_paragraph(out.back().content, message.content);
    } else if (message.role != Role::kAssistant) {
      out.push_back(std::move(message));
    } else {
      message = normalize_reply(std::move(message), abilities, format);
      if (!abilities.call_after_text && !message.calls.empty() && !message.content.empty()) {
        out.push_back({.role = Role::kAssistant, .content = std::exchange(message.content, {})});
      }
      out.push_back(std::move(message));
    }
  }
  name_results(out);
  if (!abilities.many_calls) out = one_call_each(std::move(out));
  if (!abilities.calls && !format.tools) quote_calls(out);
  quote_results(out, abilities);
  if (!abilities.empty_text) fill_empty(out);
  add_opening_question(out, abilities);
  return abilities.any_order ? out : alternate(std::move(out));
}

}  // namespace reprise::chat
