#include "chat/template/probes.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "chat/template/conversation_renderer.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr const char* kQuestion = "zqquestion";
constexpr const char* kDescription = "zqdescription";

Json sample_tool(const char* name) {
  const Json property{{"type", "string"}, {"description", kDescription}};
  const Json parameters{
      {"type", "object"}, {"properties", {{sample::kKey, property}}}, {"required", Json::array()}};
  return {{"name", name}, {"description", kDescription}, {"parameters", parameters}};
}

// Tools that lack descriptions, types or parameters, or that spell them in unusual ways.
std::vector<Json> bare_tools() {
  return Json::parse(
      R"([{"name": "a"}, {"name": "b", "parameters": {}}, {"name": "c", "parameters": {
    "properties": {"d": {}, "e": {"type": "array"}, "f": {"type": "object"}}}},
    {"name": "g", "parameters": {"type": "object", "properties": {
      "h": true, "i": {"type": "array", "items": [{}]}, "j": {"type": "STRING"}}}}])");
}

Message asks(const std::string& text = kQuestion) {
  return {.content = text};
}

Message answers(const std::string& text = sample::kContent, const std::string& reasoning = "") {
  return {.role = Role::kAssistant, .content = text, .reasoning = reasoning};
}

Message with_call(Message message, Json arguments = {{sample::kKey, sample::kValue},
                                                     {sample::kOtherKey, sample::kOtherValue}}) {
  const bool is_first = message.calls.empty();
  message.calls.push_back({.id = is_first ? sample::kId : sample::kOtherId,
                           .name = is_first ? sample::kName : sample::kOtherName,
                           .arguments = std::move(arguments)});
  return message;
}

Message result_of(const std::string& id = sample::kId) {
  return {.role = Role::kTool, .content = "zqresult", .name = sample::kName, .call_id = id};
}

// Renders made-up conversations, each with two sample tools and with thinking on.
class Prober {
 public:
  explicit Prober(const ChatTemplate& chat_template) : template_(chat_template) {}

  // Returns "" if the template refuses the messages.
  std::string render(std::vector<Message> messages, bool generation_header = false) const {
    const Conversation conversation{
        .messages = std::move(messages),
        .tools = {sample_tool(sample::kName), sample_tool(sample::kOtherName)},
        .template_arguments = {{"enable_thinking", true}}};
    return ConversationRenderer(template_, conversation)
        .try_render({.generation_header = generation_header});
  }

  // Renders a question followed by `messages`, and returns the text after the question. With no
  // messages, that text ends with the generation header.
  std::string reply(std::vector<Message> messages) const {
    const bool generation_header = messages.empty();
    messages.insert(messages.begin(), asks());
    return std::string(after(render(std::move(messages), generation_header), kQuestion));
  }

  // Whether the output has the content of every message, in order.
  bool shows_in_order(const std::vector<Message>& messages) const {
    const std::string text = render(messages, /*generation_header=*/true);
    std::size_t at = 0;
    return !text.empty() && std::ranges::all_of(messages, [&](const Message& message) {
      at = text.find(message.content, at);
      return at != std::string::npos;
    });
  }

  bool shows_call(const Message& message) const {
    return contains(reply({message}), sample::kName);
  }

  // Whether reasoning appears as text. A template that does not understand content parts prints the
  // raw list, which the word "type" gives away.
  bool shows_reasoning() const {
    const std::string text = reply({answers(sample::kContent, sample::kReasoning)}) +
                             reply({with_call(answers("", sample::kReasoning))});
    return contains(text, sample::kReasoning) &&
           !contains(before(text, sample::kReasoning), "type");
  }

  // A template that refuses an id of more than nine characters wants kShort.
  CallIds ids() const {
    Message call = with_call(answers(""));
    const std::string text = reply({call, result_of()});
    if (contains(text, "<|tool_call_argument_begin|>")) return CallIds::kNamed;
    if (!contains(text, sample::kId)) return CallIds::kUnused;
    call.calls.front().id += "_longer";
    return reply({call, result_of(call.calls.front().id)}).empty() ? CallIds::kShort
                                                                   : CallIds::kAny;
  }

 private:
  const ChatTemplate& template_;
};

}  // namespace

bool takes_tools(const ChatTemplate& chat_template, const std::vector<Json>& tools) {
  return !ConversationRenderer(chat_template, {.messages = {asks()}, .tools = tools})
              .try_render({})
              .empty();
}

void choose_style(ChatTemplate& chat_template) {
  const Prober prober(chat_template);
  // Sets and returns the first of `styles` that works, or the very first if none does.
  const auto first_that = [&](std::initializer_list<InputStyle> styles, auto works) {
    const auto* found = std::ranges::find_if(styles, [&](const InputStyle& style) {
      chat_template.set_style(style);
      return works();
    });
    const InputStyle style = *(found == styles.end() ? styles.begin() : found);
    chat_template.set_style(style);
    return style;
  };
  const InputStyle style = first_that({{},
                                       {.text_arguments = true},
                                       {.null_content = true},
                                       {.text_arguments = true, .null_content = true},
                                       {.tools_as_text = true}},
                                      [&] { return prober.shows_call(with_call(answers(""))); });
  InputStyle in_parts = style;
  in_parts.thinking_parts = true;
  first_that({style, in_parts}, [&] { return prober.shows_reasoning(); });
}

Abilities find_abilities(const ChatTemplate& chat_template) {
  const Prober prober(chat_template);
  const Message system{.role = Role::kSystem, .content = "zqrules"};
  const Message late{.role = Role::kSystem, .content = "zqreminder"};
  const Message again = asks("zqagain");
  const Message call = with_call(answers(""));
  const Message full_call = with_call(answers(sample::kContent, sample::kReasoning));
  const bool calls = prober.shows_call(call);
  // If a template renders no calls, they will reach it as the text of a message.
  const Message shown_call = calls ? call : answers();
  const bool results = prober.shows_in_order({asks(), shown_call, result_of()});
  const auto takes = [&](const std::vector<Message>& messages) {
    return !prober.render(messages, /*generation_header=*/true).empty();
  };
  return {// Mistral NeMo's template drops the system message once a tool has answered.
          .system = prober.shows_in_order({system, asks()}) &&
                    (!results || prober.shows_in_order({system, asks(), shown_call, result_of()})),
          .late_system = prober.shows_in_order({system, asks(), answers(), late, again}),
          .no_question = prober.shows_in_order({system}) && takes({system, answers()}),
          .greeting = prober.shows_in_order({answers(), asks()}),
          .any_order = prober.shows_in_order({asks(), again}) &&
                       prober.shows_in_order({asks(), answers(), answers("zqmore"), again}),
          .empty_text = takes({asks(""), answers(""), asks()}),
          .reasoning = prober.shows_reasoning(),
          .tools = contains(prober.render({asks()}, /*generation_header=*/true), kDescription),
          .bare_schemas = takes_tools(chat_template, bare_tools()),
          .calls = calls,
          .call_after_text = !calls || prober.shows_call(with_call(answers())),
          // A template that drops the content beside any call loses no more when there is reasoning
          // too, so it passes as long as it raises no error.
          .full_call = prober.shows_in_order({asks(), full_call}) ||
                       (takes({asks(), full_call}) &&
                        !prober.shows_in_order({asks(), with_call(answers())})),
          .many_calls = !calls || contains(prober.reply({with_call(call)}), sample::kOtherName),
          .results = results,
          .stray_results = prober.shows_in_order({asks(), result_of()}) &&
                           prober.shows_in_order({asks(), answers(), result_of()}),
          .ids = prober.ids()};
}

Samples render_samples(const ChatTemplate& chat_template) {
  const Prober prober(chat_template);
  // Kimi's newer templates render only a call's id, which must therefore contain the tool's name.
  const bool named = prober.ids() == CallIds::kNamed;
  const auto reply = [&](Message message) {
    for (ToolCall& call : message.calls) {
      if (named) call.id = "functions." + call.name + ":0";
    }
    return prober.reply({std::move(message)});
  };
  const auto call_with = [&](const Json& value) {
    return reply(with_call(answers(""), {{sample::kKey, value}}));
  };
  return {.header = prober.reply({}),
          .answer = reply(answers()),
          .earlier_answer = prober.reply({answers(), asks("zqagain")}),
          .thought_answer = reply(answers(sample::kContent, sample::kReasoning)),
          .thought_call = reply(with_call(answers("", sample::kReasoning))),
          .call = reply(with_call(answers(""))),
          .number_call = call_with(sample::kNumber),
          .array_call = call_with(Json::array({sample::kValue})),
          .markup_call = call_with(sample::kMarkupValue),
          .double_call = reply(with_call(with_call(answers(""))))};
}

}  // namespace reprise::chat
