// Clients send sequences of messages that many chat templates refuse or silently drop, such as a
// system message in the middle, two user messages in a row, or a tool's result without its call.
// These functions rewrite the messages to suit one template's Abilities.
#pragma once

#include <vector>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/template/probes.h"

namespace reprise::chat {

// Returns `messages` in a form that the template renders in full. No text is lost, and only the
// results of parallel calls change their order. So the prompt of a growing conversation keeps its
// prefix, which is what the cache needs.
std::vector<Message> normalize_messages(std::vector<Message> messages, const Abilities& abilities,
                                        const ReplyFormat& format = {});

// The steps of normalize_messages() that concern a single message of the assistant's. A leading
// think block becomes its reasoning. Its content joins its reasoning if the template cannot render
// both beside a call.
Message normalize_reply(Message message, const Abilities& abilities, const ReplyFormat& format);

}  // namespace reprise::chat
