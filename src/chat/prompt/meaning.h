#pragma once

#include "base/key.h"
#include "chat/conversation.h"

namespace reprise::chat {

// Equal for assistant's messages that differ only as clients respell them: in the white space
// around a text, the order of keys, the spelling of numbers, and the ids of calls.
Key meaning(const Message& message);

}  // namespace reprise::chat
