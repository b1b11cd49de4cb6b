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

// The budget for reasoning, with the tokens that are forced when it runs out: the budget message
// and the closing tag. Returns nothing if there is no budget, or if the reply starts in its
// content.
std::optional<ThinkingLimit> thinking_limit(const TemplateCaps& caps,
                                            const Conversation& conversation, Opening opening) {
  const int budget = conversation.thinking_budget.value_or(-1);
  if (budget < 0 || opening == Opening::kContent) return std::nullopt;
  const ReplyFormat& format = caps.format;
  Tokens closing =
      caps.vocabulary.tokenize(conversation.budget_message.value_or(""), {.continues = true});
  const Tokens tag =
      caps.vocabulary.tokenize(format.close, {.parse_special = true, .continues = true});
  closing.insert(closing.end(), tag.begin(), tag.end());
  return ThinkingLimit{.tokens = budget,
                       .open = opening == Opening::kFresh ? format.open() : "",
                       .close = format.close,
                       .closing = std::move(closing)};
}

// If the reply continues a message that must fit the response schema, returns the JSON so far.
std::string begun_document(const Conversation& conversation, const ReplySchemas& schemas,
                           Opening opening) {
  const bool continues = opening == Opening::kContent && schemas.response &&
                         conversation.tool_choice != ToolChoice::kRequired;
  return continues ? conversation.messages.back().content : "";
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

ReplyParser reply_parser(const TemplateCaps& caps, const Conversation& conversation,
                         const ReplySchemas& schemas, Opening opening,
                         ReasoningFormat reasoning_format) {
  std::optional<CallParser> calls;
  if (may_call(conversation) && caps.format.tools)
    calls.emplace(*caps.format.tools, schemas.tools, conversation.parallel_calls);
  ReplyParser parser(caps.format, opening, std::move(calls), reasoning_format);
  if (schemas.response) parser.expect_json(begun_document(conversation, schemas, opening));
  return parser;
}

Constraint constrain(const TemplateCaps& caps, const Conversation& conversation,
                     const ReplySchemas& schemas, const RenderedPrompt& prompt) {
  const ReplyFormat& format = caps.format;
  // A model may reason even if its template has no tags for that. But such reasoning is not allowed
  // where a call or a JSON document is demanded. Nor may it reason if the prompt has just closed a
  // block of reasoning.
  const bool is_forced =
      conversation.response_schema || conversation.tool_choice == ToolChoice::kRequired;
  const bool has_thought = trim_end(prompt.text).ends_with(format.close) && !format.close_divides;
  const ReplyStart start{.opening = prompt.opening,
                         .may_think = !has_thought && (caps.shows_reasoning || !is_forced)};
  Constraint constraint{
      .spelled = control_tokens(caps.vocabulary, format.all_markers(may_call(conversation))),
      .thinking = thinking_limit(caps, conversation, prompt.opening)};
  if (conversation.own_grammar) return constraint;
  constraint.lark = reply_grammar(conversation, schemas, format, start);
  const std::string document = begun_document(conversation, schemas, prompt.opening);
  const std::string& begun = prompt.opening == Opening::kFresh ? format.primer : document;
  if (!begun.empty()) constraint.begun = caps.vocabulary.tokenize(begun, {.continues = true});
  if (schemas.response || may_call(conversation)) {
    constraint.check = ReplyCheck(reply_parser(caps, conversation, schemas, prompt.opening),
                                  schemas, conversation.input_grammars, document);
  }
  return constraint;
}

Constraint constrain_completion(const Conversation& conversation, const ReplySchemas& schemas) {
  if (!schemas.response) return {};
  static const ReplyFormat plain;
  return {.lark = reply_grammar(conversation, schemas, plain, {}),
          .check = ReplyCheck(ReplyParser(plain, Opening::kContent), schemas, {}, "")};
}

}  // namespace reprise::chat
