// Predicts the start of the prompt that the user's next turn will have, for idle prefill. Many
// templates drop a reply's reasoning once the user speaks again, so that prompt will differ from
// what the engine has just processed. The new text is known as soon as the reply has ended.
#pragma once

#include <vector>

#include "base/key.h"
#include "base/tokens.h"
#include "chat/conversation.h"
#include "chat/prompt/multimodal_inputs.h"
#include "chat/prompt/replay.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// What PromptBuilder keeps of a request until its reply has ended.
struct PendingTurn {
  Replay::PendingReply request;
  Conversation conversation;     // normalized, but not escaped
  std::vector<Key> tool_hashes;  // see SerializedTools
  MultimodalInputs inputs;
  Tokens prompt;
};

// Implements Prompt::next_turn_prefix, whose comment has the contract.
Tokens next_turn_prefix(const TemplateCaps& caps, const Replay& replay, const PendingTurn& turn,
                        TokenView reply);

}  // namespace reprise::chat
