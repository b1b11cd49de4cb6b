#include "chat/grammar/reply_rules.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "chat/grammar/reply_grammar.h"
#include "chat/schema.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

std::size_t count_values(const Json& value) {
  std::size_t count = 1;
  if (!value.is_structured()) return count;
  for (const Json& item : value) count += count_values(item);
  return count;
}

// References let every part of a schema stand for all of it, so the work can grow as its square.
void check_size(const Json& schema, const std::string& field) {
  constexpr std::size_t kMostValues = 20'000;
  if (count_values(schema) > kMostValues) {
    throw Error::invalid(field, "a schema has more than 20000 values");
  }
}

bool may_call(const Conversation& conversation) {
  return !callable_tools(conversation).empty() && conversation.tool_choice != ToolChoice::kNone;
}

std::optional<ThinkingLimit> thinking_limit(const TemplateCaps& caps, const Conversation& asked,
                                            Opening opening) {
  const int budget = asked.thinking_budget.value_or(-1);
  if (budget < 0 || opening == Opening::kContent) return std::nullopt;
  const ReplyFormat& format = caps.format;
  Tokens closing = caps.vocabulary.tokenize(asked.budget_message.value_or(""), {.continues = true});
  const Tokens tag =
      caps.vocabulary.tokenize(format.close, {.parse_special = true, .continues = true});
  closing.insert(closing.end(), tag.begin(), tag.end());
  return ThinkingLimit{.tokens = budget,
                       .open = opening == Opening::kFresh ? format.open() : "",
                       .close = format.close,
                       .closing = std::move(closing)};
}

}  // namespace

void check_tools(const TemplateCaps& caps, const Conversation& conversation) {
  const auto tools = callable_tools(conversation);
  for (const Json& tool : tools) check_size(keyword(tool, "parameters"), "tools");
  if (conversation.response_schema) check_size(*conversation.response_schema, "response_format");
  if (may_call(conversation) && !caps.format.tools) {
    throw Error::invalid("tools",
                         "the model's chat template shows no way to call tools; "
                         "give it another with --chat-template-file");
  }
  if (conversation.tool_choice != ToolChoice::kRequired) return;
  if (tools.empty()) throw Error::invalid("tool_choice", "needs `tools`");
  const std::string& name = conversation.required_tool;
  const auto is_named = [&](const Json& tool) { return keyword(tool, "name") == name; };
  if (!name.empty() && std::ranges::none_of(tools, is_named)) {
    throw Error::invalid("tool_choice", "there is no tool named `" + name + "`");
  }
}

std::optional<CallReader> call_reader(const TemplateCaps& caps, const Conversation& conversation) {
  if (!may_call(conversation) || !caps.format.tools) return std::nullopt;
  Signatures signatures;
  for (const Json& tool : callable_tools(conversation)) {
    signatures.emplace(tool.at("name").get<std::string>(),
                       std::make_shared<const Json>(keyword(tool, "parameters")));
  }
  for (const std::vector<Json>* tools : {&conversation.tools, &conversation.deferred_tools}) {
    for (const Json& tool : *tools) signatures.try_emplace(tool.at("name").get<std::string>());
  }
  return CallReader(*caps.format.tools, std::move(signatures), conversation.parallel_calls);
}

Constraint constrain(const TemplateCaps& caps, const Conversation& asked, const Rendered& prompt) {
  const ReplyFormat& format = caps.format;
  // A model whose template has no tags may still think, but not in place of a forced answer.
  const bool is_forced = asked.response_schema || asked.tool_choice == ToolChoice::kRequired;
  const bool has_thought = trim_end(prompt.text).ends_with(format.close) && !format.close_divides;
  const ReplyForm form{.opening = prompt.opening,
                       .may_think = !has_thought && (caps.shows_reasoning || !is_forced)};
  Constraint constraint{
      .lark = reply_grammar(asked, format, form),
      .spelled = control_tokens(caps.vocabulary, format.spellings(may_call(asked))),
      .thinking = thinking_limit(caps, asked, prompt.opening)};
  if (prompt.opening == Opening::kFresh && !format.primer.empty()) {
    constraint.begun = caps.vocabulary.tokenize(format.primer, {.continues = true});
  }
  if (prompt.opening == Opening::kContent && asked.response_schema &&
      asked.tool_choice != ToolChoice::kRequired) {
    constraint.begun = caps.vocabulary.tokenize(asked.messages.back().content, {.continues = true});
  }
  return constraint;
}

}  // namespace reprise::chat
