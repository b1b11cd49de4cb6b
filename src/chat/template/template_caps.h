#pragma once

#include <string>
#include <vector>

#include "chat/format/reply_format.h"
#include "chat/prompt/token_memo.h"
#include "chat/template/chat_template.h"
#include "chat/template/effort_levels.h"
#include "chat/template/normalize_messages.h"
#include "chat/template/special_tokens.h"
#include "engine/model/vocabulary.h"

namespace reprise::chat {

// How one model's chats are written: its template, and what was found out from that. Any
// thread may use it.
struct TemplateCaps {
  // Throws an Error if the template does not compile.
  TemplateCaps(const engine::Vocabulary& model_vocabulary, std::string template_source);

  // Makes a normalized conversation ready for the template.
  void escape(Conversation& conversation) const;

  const engine::Vocabulary& vocabulary;
  std::string source;
  ChatTemplate chat_template;
  Abilities abilities;
  EffortLevels effort_levels;
  ReplyFormat format;
  bool shows_reasoning;  // the template has the format's tags
  std::string turn_end;  // what follows the content of a last assistant's message
  SpecialTokens markers;
  TokenMemo memo{vocabulary, std::size_t{32} << 20U};  // about 7 million tokens
};

// The control tokens that `text` spells.
Tokens control_tokens(const engine::Vocabulary& vocabulary, const std::string& text);

// `reply` without the token that ended it, if one did.
TokenView without_end(const engine::Vocabulary& vocabulary, TokenView reply);

}  // namespace reprise::chat
