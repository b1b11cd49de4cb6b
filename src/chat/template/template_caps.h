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

// A model's chat template, and all that probing it has shown: what it can render, the format of its
// replies, and its markers. PromptBuilder owns it. Any thread may use it, since only `memo` changes
// after construction, and that is thread-safe.
struct TemplateCaps {
  // Throws an Error if the template does not compile. `model_vocabulary` must outlive this.
  TemplateCaps(const engine::Vocabulary& model_vocabulary, std::string template_source,
               std::size_t memo_bytes);

  // The last step before rendering, after normalize_messages(). It escapes markers in the client's
  // text (see SpecialTokens). It then does what the template leaves undone: it rewrites call ids,
  // completes schemas, lists the tools in the system prompt, and turns calls into text.
  void escape(Conversation& conversation) const;

  const engine::Vocabulary& vocabulary;
  std::string source;
  ChatTemplate chat_template;
  Abilities abilities;
  EffortLevels effort_levels;
  ReplyFormat format;
  bool shows_reasoning;  // the template renders reasoning, or at least mentions its tags
  std::string turn_end;  // what follows the content of a last reply, such as "<|im_end|>\n"
  SpecialTokens markers;
  TokenMemo memo;
};

// The control tokens whose text occurs in `text`.
Tokens control_tokens(const engine::Vocabulary& vocabulary, const std::string& text);

// Returns `reply` without its end-of-generation token, if it has one.
TokenView without_end(const engine::Vocabulary& vocabulary, TokenView reply);

}  // namespace reprise::chat
