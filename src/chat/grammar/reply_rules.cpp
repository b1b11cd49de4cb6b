#include "chat/grammar/reply_rules.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/grammar/reply_grammar.h"
#include "chat/grammar/schema.h"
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
  return !conversation.tools.empty() && conversation.tool_choice != ToolChoice::kNone;
}

std::optional<ThinkingLimit> thinking_limit(const TemplateCaps& caps, const Conversation& asked,
                                            Opening opening) {
  const int budget = asked.thinking_budget.value_or(-1);
  if (budget < 0 || opening == Opening::kContent) return std::nullopt;
  const std::string close(caps.tags.close);
  ThinkingLimit limit{
      .tokens = budget,
      .open = std::string(opening == Opening::kFresh ? caps.tags.open : ""),
      .ends = {close},
      .closing = caps.vocabulary.tokenize(close, {.parse_special = true, .continues = true})};
  if (may_call(asked) && !caps.tool_format->anchored) {
    for (const std::string_view opener : caps.tool_format->openers) limit.ends.emplace_back(opener);
  }
  return limit;
}

}  // namespace

void check_tools(const TemplateCaps& caps, const Conversation& conversation) {
  for (const Json& tool : conversation.tools) check_size(keyword(tool, "parameters"), "tools");
  if (conversation.response_schema) check_size(*conversation.response_schema, "response_format");
  if (may_call(conversation) && caps.tool_format == nullptr) {
    throw Error::invalid("tools",
                         "the model's chat template has no tool call format that Reprise knows; "
                         "give it another with --chat-template-file");
  }
  if (conversation.tool_choice != ToolChoice::kRequired) return;
  if (conversation.tools.empty()) throw Error::invalid("tool_choice", "needs `tools`");
  const std::string& name = conversation.required_tool;
  const auto is_named = [&](const Json& tool) { return keyword(tool, "name") == name; };
  if (!name.empty() && std::ranges::none_of(conversation.tools, is_named)) {
    throw Error::invalid("tool_choice", "there is no tool named `" + name + "`");
  }
}

std::optional<CallReader> call_reader(const TemplateCaps& caps, const Conversation& conversation) {
  if (!may_call(conversation)) return std::nullopt;
  Signatures signatures;
  for (const Json& tool : conversation.tools) {
    auto& types = signatures[tool.at("name").get<std::string>()];
    const Json& parameters = keyword(tool, "parameters");
    for (const Json* form : alternatives(parameters, parameters)) {
      for (const auto& [key, schema] : keyword(*form, "properties").items()) {
        types[key] |= types_of(schema, parameters);
      }
    }
  }
  return CallReader(*caps.tool_format, std::move(signatures));
}

Constraint constrain(const TemplateCaps& caps, const Conversation& asked, const Rendered& prompt) {
  const ReasoningTags& tags = caps.tags;
  const ToolFormat* format = asked.tools.empty() ? nullptr : caps.tool_format;
  // A model whose template has no tags may still think, but not in place of a forced answer.
  const bool is_forced = asked.response_schema || asked.tool_choice == ToolChoice::kRequired;
  const bool has_tags = contains(caps.source, tags.open) || contains(caps.source, tags.close);
  const bool has_thought = trim_end(prompt.text).ends_with(tags.close) && tags.answer.empty();
  const ReplyForm form{.tags = tags,
                       .opening = prompt.opening,
                       .may_think = !has_thought && (has_tags || !is_forced),
                       .format = format};
  Constraint constraint{
      .lark = reply_grammar(asked, form),
      .spelled = control_tokens(caps.vocabulary,
                                tags.spellings() + (may_call(asked) ? format->spellings() : "")),
      .thinking = thinking_limit(caps, asked, prompt.opening)};
  if (prompt.opening == Opening::kContent && asked.response_schema &&
      asked.tool_choice != ToolChoice::kRequired) {
    constraint.begun = caps.vocabulary.tokenize(asked.messages.back().content, {.continues = true});
  }
  return constraint;
}

}  // namespace reprise::chat
