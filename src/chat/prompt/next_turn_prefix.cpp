#include "chat/prompt/next_turn_prefix.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "chat/prompt/prompt_tokens.h"

namespace reprise::chat {
namespace {

// Appends `answer` and a made-up question to the conversation, and builds its prompt by the steps
// that PromptBuilder will take. Returns the tokens before the question, or none if the template
// refuses.
Tokens next_prompt(const TemplateCaps& caps, const Replay& replay, const PendingTurn& turn,
                   const Message& answer) {
  constexpr const char* kQuestion = "\x7F(next)";
  Conversation conversation = turn.conversation;
  conversation.messages.push_back(normalize_reply(answer, caps.abilities, caps.format));
  conversation.messages.push_back({.role = Role::kUser, .content = kQuestion});
  Replay::Recalled recalled = replay.recall(conversation, turn.tool_hashes);
  caps.escape(conversation);
  const std::string text = ConversationRenderer(caps.chat_template, conversation).try_render({});
  const std::size_t question = text.find(kQuestion);
  if (question == std::string::npos) return {};

  const PromptTokens all(caps, conversation.scope, text,
                         matching_notes(std::move(recalled.notes), text), turn.inputs);
  const Position known = all.tokens_before_fork(std::string_view(text).substr(0, question));
  return {all.tokens().begin(), all.tokens().begin() + known};
}

}  // namespace

Tokens next_turn_prefix(const TemplateCaps& caps, const Replay& replay, const PendingTurn& turn,
                        TokenView reply) {
  std::optional<Message> answer = replay.parse_reply(turn.request, reply);
  if (!answer || !answer->calls.empty()) return {};
  Tokens seen = turn.prompt;
  const TokenView generated = without_end(caps.vocabulary, reply);
  seen.insert(seen.end(), generated.begin(), generated.end());
  // Whether `tokens` leaves the prompt and reply that the engine has seen. If not, they are cached
  // already, and there is nothing to predict.
  const auto forks = [&](const Tokens& tokens) {
    return common_prefix(tokens, seen) < std::min(length(tokens), length(seen));
  };

  Tokens next = next_prompt(caps, replay, turn, *answer);
  // The client may or may not send the reasoning back, so only the tokens that both cases share are
  // certain.
  if (forks(next) && !answer->reasoning.empty()) {
    answer->reasoning.clear();
    next.resize(common_prefix(next, next_prompt(caps, replay, turn, *answer)));
  }
  return forks(next) ? next : Tokens();
}

}  // namespace reprise::chat
