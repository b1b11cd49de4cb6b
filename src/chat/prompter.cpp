#include "chat/prompter.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "chat/adapt.h"
#include "chat/chat_template.h"
#include "chat/forks.h"
#include "chat/markers.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr const char* kChatMl =
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

std::string joined(const ReasoningTags& tags) {
  return std::string(tags.open).append(tags.close).append(tags.answer);
}

Tokens control_tokens(const engine::Vocabulary& vocabulary, std::string_view text) {
  Tokens tokens = vocabulary.tokenize(text, {.parse_special = true});
  std::erase_if(tokens, [&](Token token) { return !vocabulary.is_control(token); });
  return tokens;
}

}  // namespace

struct Prompter::Parts {
  const engine::Vocabulary& vocabulary;
  std::string source;
  ChatTemplate chat_template{source, vocabulary.spelling(vocabulary.bos()),
                             vocabulary.spelling(vocabulary.eos())};
  Abilities abilities = find_abilities(chat_template);
  ReasoningTags tags = reasoning_tags(source);
  Tokens spelled = control_tokens(vocabulary, joined(tags));
  Markers markers{vocabulary, source + joined(tags)};

  // Leaves `conversation` as the template saw it, and returns escaped text.
  std::string render(Conversation& conversation) const {
    if (conversation.messages.empty()) throw Error::invalid("messages", "must not be empty");
    conversation.messages = adapt(std::move(conversation.messages), abilities);
    markers.escape(conversation);
    return chat_template.render(
        conversation,
        {.messages = conversation.messages, .generation_header = conversation.generation_header});
  }

  Tokens tokenize(std::string_view escaped) const {
    Tokens tokens = markers.tokenize(escaped);
    const std::optional<Token> bos = vocabulary.bos();
    if (bos && vocabulary.adds_bos() && (tokens.empty() || tokens.front() != *bos)) {
      tokens.insert(tokens.begin(), *bos);
    }
    return tokens;
  }

  Boundaries locate(const SharedText& shared, std::string_view escaped, TokenView tokens) const {
    const std::vector<std::size_t> ends = vocabulary.token_ends(tokens, unescape(escaped));
    const auto within = [&](std::size_t bytes) {
      return static_cast<Position>(std::ranges::upper_bound(ends, bytes) - ends.begin());
    };
    // A token that touches the fork may merge with what follows it there. A marker never does.
    const auto before_fork = [&](std::string_view start) {
      const std::size_t bytes = unescape(start).size();
      if (bytes == 0) return Position{0};
      const Position last = within(bytes);
      return last > 0 && markers.contains(tokens[last - 1]) ? last : within(bytes - 1);
    };
    return {.system_end = before_fork(shared.other_chat),
            .turn_start = before_fork(shared.edited_turn),
            .turn_end = before_fork(shared.next_turn),
            .prompt_end = shared.no_header.empty() ? 0 : within(unescape(shared.no_header).size())};
  }
};

Prompter::Prompter(const engine::Vocabulary& vocabulary, const PrompterOptions& options)
    : parts_(new Parts{
          .vocabulary = vocabulary,
          .source = options.template_source.empty() ? kChatMl : options.template_source}) {}

Prompter::~Prompter() = default;

Prompt Prompter::prompt(Conversation conversation, Position context) const {
  const std::string escaped = parts_->render(conversation);
  parts_->vocabulary.refuse_if_far_past(context, escaped);
  Tokens tokens = parts_->tokenize(escaped);
  const SharedText shared = find_shared_text(parts_->chat_template, conversation, escaped);
  const Boundaries boundaries = parts_->locate(shared, escaped, tokens);
  return {.tokens = std::move(tokens),
          .boundaries = boundaries,
          .spelled = parts_->spelled,
          .parser = ReplyParser(parts_->tags, opens_reasoning(escaped, parts_->tags)),
          .remember = [](TokenView) {}};
}

std::string Prompter::text(Conversation conversation) const {
  return unescape(parts_->render(conversation));
}

const engine::Vocabulary& Prompter::vocabulary() const {
  return parts_->vocabulary;
}

const std::string& Prompter::template_source() const {
  return parts_->source;
}

}  // namespace reprise::chat
