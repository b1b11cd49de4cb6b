// Many templates drop reasoning once the user speaks again. What they will write in its place is
// known as soon as the reply has ended.
#pragma once

#include "base/tokens.h"
#include "chat/album.h"
#include "chat/conversation.h"
#include "chat/dialect.h"
#include "chat/replay.h"

namespace reprise::chat {

// A request that waits for its reply.
struct Turn {
  Replay::Asked asked;
  Conversation conversation;  // adapted, and not escaped
  Album album;
  Tokens prompt;
};

// Prompt::foresee.
Tokens foresee(const Dialect& dialect, const Replay& replay, const Turn& turn, TokenView reply);

}  // namespace reprise::chat
