// Clients send messages in more shapes than one template takes.
#pragma once

#include <vector>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/template/probes.h"

namespace reprise::chat {

// The same messages in a form that the template takes. No text is lost and none changes its place,
// so a conversation that grows keeps its prefix.
std::vector<Message> normalize_messages(std::vector<Message> messages, const Abilities& abilities,
                                        const ReplyFormat& format = {});

// The part of that which concerns one assistant's message alone.
Message normalize_reply(Message message, const Abilities& abilities, const ReplyFormat& format);

}  // namespace reprise::chat
