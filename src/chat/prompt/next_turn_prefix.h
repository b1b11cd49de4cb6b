// Many templates drop reasoning once the user speaks again. What they will write in its place is
// known as soon as the reply has ended.
#pragma once

#include <vector>

#include "base/key.h"
#include "base/tokens.h"
#include "chat/conversation.h"
#include "chat/prompt/multimodal_inputs.h"
#include "chat/prompt/replay.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// A request that waits for its reply.
struct PendingTurn {
  Replay::PendingReply request;
  Conversation conversation;  // adapted, and not escaped
  std::vector<Key> tool_hashes;
  MultimodalInputs inputs;
  Tokens prompt;
};

// Prompt::next_turn_prefix.
Tokens next_turn_prefix(const TemplateCaps& caps, const Replay& replay, const PendingTurn& turn,
                        TokenView reply);

}  // namespace reprise::chat
