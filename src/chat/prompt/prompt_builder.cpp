#include "chat/prompt/prompt_builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/grammar/reply_rules.h"
#include "chat/keyword.h"
#include "chat/prompt/image_collector.h"
#include "chat/prompt/next_turn_prefix.h"
#include "chat/prompt/prompt_boundaries.h"
#include "chat/prompt/prompt_tokens.h"
#include "chat/prompt/replay.h"
#include "chat/prompt/serialized_tools.h"
#include "chat/prompt/tool_memory.h"
#include "chat/template/continue_message.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {
namespace {

// The template for a model that has none.
constexpr const char* kChatMl =
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

// Fills in the conversation's template arguments, thinking budget and budget message. A request's
// own template arguments take precedence over its other fields, and those over the server's flags.
// The flags' budget is also an upper limit.
void resolve_thinking(Conversation& conversation, const PromptOptions& options,
                      const EffortLevels& effort_levels) {
  Json& arguments = conversation.template_arguments;
  const std::string& effort = conversation.reasoning_effort;
  Json defaults = Json::parse(options.template_arguments);
  if (!effort.empty() && effort != "none") defaults["reasoning_effort"] = effort;
  effort_levels.translate(defaults);
  for (const auto& item : defaults.items()) arguments.emplace(item.key(), Json(item.value()));
  const bool usual = effort != "none" && options.thinking.value_or(true);
  arguments.emplace("enable_thinking", conversation.thinking.value_or(usual));

  int budget = conversation.thinking_budget.value_or(-1);
  const int most = options.thinking_budget;
  if (budget < 0 || (most >= 0 && most < budget)) budget = most;
  // Some templates ignore `enable_thinking`, so thinking is also turned off by a budget of 0.
  const bool is_off = keyword(arguments, "enable_thinking") == false;
  conversation.thinking_budget = is_off ? 0 : budget;
  conversation.budget_message =
      is_off ? "" : conversation.budget_message.value_or(options.budget_message);
}

}  // namespace

struct PromptBuilder::Parts {
  PromptOptions options;
  TemplateCaps caps;
  storage::NoteCache& notes;
  Replay replay{caps, notes};
  ToolMemory tool_memory{notes};
  ImageCollector collector{options.tokenize_image};
  mutable SchemaCache schemas;

  // Resolves the options of `conversation` and normalizes its messages. Returns which part of the
  // last message the model continues.
  Continuation prepare(Conversation& conversation) const {
    if (conversation.messages.empty()) throw Error::invalid("messages", "must not be empty");
    resolve_thinking(conversation, options, caps.effort_levels);
    const bool continues =
        options.continues_assistant || conversation.continues != Continues::kAsUsual;
    const Continuation continuation =
        continues ? prepare_continuation(conversation, caps.format) : Continuation::kNone;
    conversation.messages =
        normalize_messages(std::move(conversation.messages), caps.abilities, caps.format);
    return continuation;
  }

  // Sets `remember` and `next_turn_prefix`, which keep `turn` alive for as long as the prompt
  // lives.
  void set_reply_callbacks(Prompt& prompt, PendingTurn turn, ToolMemory::ToolOffer offer) const {
    const auto pending = std::make_shared<const PendingTurn>(std::move(turn));
    prompt.remember = [this, pending, tools = std::move(offer)](TokenView reply) {
      replay.remember(pending->request, reply);
      tool_memory.remember(tools, pending->request.conversation_key);
    };
    prompt.next_turn_prefix = [this, pending](TokenView reply) {
      return next_turn_prefix(caps, replay, *pending, reply);
    };
  }
};

PromptBuilder::PromptBuilder(const engine::Vocabulary& vocabulary, const PromptOptions& options,
                             storage::NoteCache& replies)
    : parts_(new Parts{
          .options = options,
          .caps = TemplateCaps(vocabulary,
                               options.template_source.empty() ? kChatMl : options.template_source,
                               options.memo_bytes),
          .notes = replies}) {}

PromptBuilder::~PromptBuilder() = default;

Prompt PromptBuilder::prompt(Conversation conversation, Position context) const {
  const TemplateCaps& caps = parts_->caps;
  // Check the request, and bring the conversation into the form that the template takes.
  check_tools(caps, conversation);
  const ReplySchemas schemas = reply_schemas(conversation, parts_->schemas);
  SerializedTools tools = serialize_tools(conversation);
  ToolMemory::ToolOffer offer = ToolMemory::offer_of(conversation, std::move(tools.json));
  MultimodalInputs inputs = parts_->collector.collect(conversation, context);
  const Continuation continuation = parts_->prepare(conversation);
  Replay::Recalled recalled = parts_->replay.recall(conversation, tools.hashes);

  // Render and tokenise. Earlier replies whose notes still match get the tokens that were
  // generated.
  Conversation escaped = conversation;
  caps.escape(escaped);
  ConversationRenderer renderer(caps.chat_template, escaped);
  RenderedPrompt rendered = render_prompt(caps, escaped, renderer, continuation);
  caps.vocabulary.refuse_if_far_past(context, rendered.text);
  const PromptTokens tokens(caps, conversation.scope, rendered.text,
                            matching_notes(std::move(recalled.notes), rendered.text), inputs);

  const Constraint constraint = constrain(caps, conversation, schemas, rendered);
  Prompt prompt{.tokens = tokens.tokens(),
                .images = tokens.images(),
                .boundaries = tokens.locate(find_shared_text(renderer, escaped, rendered.text)),
                .spelled = constraint.spelled,
                .constraint = constraint,
                .conversation = recalled.conversation_key,
                .tools_hash = combine_all({}, tools.hashes),
                .parser = reply_parser(
                    caps, conversation, schemas, rendered.opening,
                    conversation.reasoning_format.value_or(parts_->options.reasoning_format)),
                .remember = [](TokenView) {},
                .next_turn_prefix = [](TokenView) { return Tokens(); }};
  // Only a reply that is a whole new message can be recognised when a client sends it back.
  if (continuation == Continuation::kNone && conversation.generation_header) {
    parts_->set_reply_callbacks(
        prompt,
        {.request = {.history = recalled.history,
                     .conversation_key = recalled.conversation_key,
                     .renderer = std::move(renderer),
                     .text = std::move(rendered.text),
                     .spelled = constraint.spelled,
                     .parser = reply_parser(caps, conversation, schemas, rendered.opening)},
         .conversation = std::move(conversation),
         .tool_hashes = std::move(tools.hashes),
         .inputs = std::move(inputs),
         .prompt = prompt.tokens},
        std::move(offer));
  }
  return prompt;
}

std::string PromptBuilder::text(Conversation conversation) const {
  const MultimodalInputs inputs = parts_->collector.collect(conversation, kAnyLength);
  const Continuation continuation = parts_->prepare(conversation);
  parts_->caps.escape(conversation);
  const ConversationRenderer renderer(parts_->caps.chat_template, conversation);
  const RenderedPrompt rendered = render_prompt(parts_->caps, conversation, renderer, continuation);
  return unescape(inputs.spell(rendered.text, vocabulary()));
}

std::vector<Json> PromptBuilder::earlier_tools(const Conversation& conversation) const {
  return parts_->tool_memory.recall(conversation);
}

Constraint PromptBuilder::completion_constraint(const Conversation& options) const {
  return constrain_completion(options, reply_schemas(options, parts_->schemas));
}

void PromptBuilder::forget() const {
  parts_->schemas.clear();
  parts_->notes.clear();
  parts_->caps.memo.clear();
}

void PromptBuilder::forget(Scope scope, Key conversation) const {
  parts_->notes.forget(conversation);
  parts_->caps.memo.forget(scope);
}

bool PromptBuilder::sees_images() const {
  return parts_->collector.takes_images();
}

bool PromptBuilder::renders_reasoning() const {
  return parts_->caps.abilities.reasoning;
}

const engine::Vocabulary& PromptBuilder::vocabulary() const {
  return parts_->caps.vocabulary;
}

const ReplyFormat& PromptBuilder::format() const {
  return parts_->caps.format;
}

const std::string& PromptBuilder::template_source() const {
  return parts_->caps.source;
}

}  // namespace reprise::chat
