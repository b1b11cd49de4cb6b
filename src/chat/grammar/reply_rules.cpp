#include "chat/grammar/reply_rules.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "chat/grammar/reply_check.h"
#include "chat/grammar/reply_grammar.h"
#include "chat/keyword.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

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

// The start of the response's JSON, if the prompt ends with that.
std::string begun_document(const Conversation& asked, const ReplySchemas& schemas,
                           Opening opening) {
  const bool continues = opening == Opening::kContent && schemas.response &&
                         asked.tool_choice != ToolChoice::kRequired;
  return continues ? asked.messages.back().content : "";
}

}  // namespace

void check_tools(const TemplateCaps& caps, const Conversation& conversation) {
  const auto tools = callable_tools(conversation);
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

ReplyParser reply_parser(const TemplateCaps& caps, const Conversation& asked,
                         const ReplySchemas& schemas, Opening opening, ReasoningFormat shown) {
  std::optional<CallReader> calls;
  if (may_call(asked) && caps.format.tools)
    calls.emplace(*caps.format.tools, schemas.tools, asked.parallel_calls);
  ReplyParser parser(caps.format, opening, std::move(calls), shown);
  if (schemas.response) parser.expect_json(begun_document(asked, schemas, opening));
  return parser;
}

Constraint constrain(const TemplateCaps& caps, const Conversation& asked,
                     const ReplySchemas& schemas, const Rendered& prompt) {
  const ReplyFormat& format = caps.format;
  // A model whose template has no tags may still think, but not in place of a forced answer.
  const bool is_forced = asked.response_schema || asked.tool_choice == ToolChoice::kRequired;
  const bool has_thought = trim_end(prompt.text).ends_with(format.close) && !format.close_divides;
  const ReplyForm form{.opening = prompt.opening,
                       .may_think = !has_thought && (caps.shows_reasoning || !is_forced)};
  Constraint constraint{
      .spelled = control_tokens(caps.vocabulary, format.spellings(may_call(asked))),
      .thinking = thinking_limit(caps, asked, prompt.opening)};
  if (asked.own_grammar) return constraint;
  constraint.lark = reply_grammar(asked, schemas, format, form);
  const std::string document = begun_document(asked, schemas, prompt.opening);
  const std::string& begun = prompt.opening == Opening::kFresh ? format.primer : document;
  if (!begun.empty()) constraint.begun = caps.vocabulary.tokenize(begun, {.continues = true});
  if (schemas.response || may_call(asked)) {
    constraint.check = ReplyCheck(reply_parser(caps, asked, schemas, prompt.opening), schemas,
                                  asked.input_grammars, document);
  }
  return constraint;
}

Constraint constrain_completion(const Conversation& asked, const ReplySchemas& schemas) {
  if (!schemas.response) return {};
  static const ReplyFormat plain;
  return {.lark = reply_grammar(asked, schemas, plain, {}),
          .check = ReplyCheck(ReplyParser(plain, Opening::kContent), schemas, {}, "")};
}

}  // namespace reprise::chat
