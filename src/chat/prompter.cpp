#include "chat/prompter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/album.h"
#include "chat/dialect.h"
#include "chat/foresight.h"
#include "chat/forks.h"
#include "chat/prefill.h"
#include "chat/prompt_tokens.h"
#include "chat/replay.h"
#include "chat/reply_rules.h"
#include "chat/schema.h"

namespace reprise::chat {
namespace {

constexpr const char* kChatMl =
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

// Settles the template's arguments and the budget. The request's own template arguments come first,
// then its fields, then the flags.
void settle_thinking(Conversation& conversation, const PrompterOptions& options) {
  Json& arguments = conversation.template_arguments;
  const std::string& effort = conversation.reasoning_effort;
  if (!effort.empty() && effort != "none") arguments.emplace("reasoning_effort", effort);
  const Json defaults = Json::parse(options.template_arguments);
  for (const auto& item : defaults.items()) arguments.emplace(item.key(), Json(item.value()));
  const bool usual = effort != "none" && options.thinking.value_or(true);
  arguments.emplace("enable_thinking", conversation.thinking.value_or(usual));

  int budget = conversation.thinking_budget.value_or(-1);
  const int most = options.thinking_budget;
  if (budget < 0 || (most >= 0 && most < budget)) budget = most;
  // Some templates have no switch.
  conversation.thinking_budget = keyword(arguments, "enable_thinking") == false ? 0 : budget;
}

}  // namespace

struct Prompter::Parts {
  PrompterOptions options;
  Dialect dialect;
  store::Notebook& notebook;
  Replay replay{dialect, notebook};
  AlbumMaker albums{options.read_image};

  // Leaves `conversation` in a form that the template takes.
  Prefill prepare(Conversation& conversation) const {
    if (conversation.messages.empty()) throw Error::invalid("messages", "must not be empty");
    settle_thinking(conversation, options);
    const Prefill prefill =
        options.prefill ? find_prefill(conversation, dialect.tags) : Prefill::kNone;
    conversation.messages =
        adapt(std::move(conversation.messages), dialect.abilities, dialect.tags);
    return prefill;
  }

  void await_reply(Prompt& prompt, Turn turn) const {
    const auto held = std::make_shared<const Turn>(std::move(turn));
    prompt.remember = [this, held](TokenView reply) { replay.remember(held->asked, reply); };
    prompt.foresee = [this, held](TokenView reply) {
      return foresee(dialect, replay, *held, reply);
    };
  }
};

Prompter::Prompter(const engine::Vocabulary& vocabulary, const PrompterOptions& options,
                   store::Notebook& replies)
    : parts_(new Parts{
          .options = options,
          .dialect = Dialect(vocabulary,
                             options.template_source.empty() ? kChatMl : options.template_source),
          .notebook = replies}) {}

Prompter::~Prompter() = default;

Prompt Prompter::prompt(Conversation conversation, Position context) const {
  const Dialect& dialect = parts_->dialect;
  check_tools(dialect, conversation);
  Album album = parts_->albums.collect(conversation, context);
  const Prefill prefill = parts_->prepare(conversation);
  Replay::Recalled recalled = parts_->replay.recall(conversation);

  Conversation escaped = conversation;
  dialect.escape(escaped);
  Script script(dialect.chat_template, escaped);
  Rendered rendered = render_prompt(dialect, escaped, script, prefill);
  dialect.vocabulary.refuse_if_far_past(context, rendered.text);
  const PromptTokens tokens(dialect, conversation.scope, rendered.text,
                            confirmed(std::move(recalled.notes), rendered.text), album);

  const Constraint constraint = constrain(dialect, conversation, rendered);
  const std::optional<CallReader> calls = call_reader(dialect, conversation);
  Prompt prompt{.tokens = tokens.tokens(),
                .images = tokens.images(),
                .boundaries = tokens.locate(find_shared_text(script, escaped, rendered.text)),
                .spelled = constraint.spelled,
                .constraint = constraint,
                .parser = ReplyParser(dialect.tags, rendered.opening, calls,
                                      parts_->options.reasoning_format),
                .remember = [](TokenView) {},
                .foresee = [](TokenView) { return Tokens(); }};
  if (prefill == Prefill::kNone && conversation.generation_header) {
    parts_->await_reply(prompt,
                        {.asked = {.thread = recalled.thread,
                                   .script = std::move(script),
                                   .text = std::move(rendered.text),
                                   .spelled = constraint.spelled,
                                   .parser = ReplyParser(dialect.tags, rendered.opening, calls)},
                         .conversation = std::move(conversation),
                         .album = std::move(album),
                         .prompt = prompt.tokens});
  }
  return prompt;
}

std::string Prompter::text(Conversation conversation) const {
  const Album album = parts_->albums.collect(conversation, kAnyLength);
  const Prefill prefill = parts_->prepare(conversation);
  parts_->dialect.escape(conversation);
  const Script script(parts_->dialect.chat_template, conversation);
  const Rendered rendered = render_prompt(parts_->dialect, conversation, script, prefill);
  return unescape(album.spell(rendered.text, vocabulary()));
}

bool Prompter::sees_images() const {
  return parts_->albums.sees();
}

const engine::Vocabulary& Prompter::vocabulary() const {
  return parts_->dialect.vocabulary;
}

const std::string& Prompter::template_source() const {
  return parts_->dialect.source;
}

}  // namespace reprise::chat
