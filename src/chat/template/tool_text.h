// What a template leaves undone for tools and calls. All of it works on escaped text.
#pragma once

#include <string>
#include <vector>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/template/probes.h"

namespace reprise::chat {

// As the model would write them, in a format of JSON or of Python's literals.
std::string format_calls(const std::vector<ToolCall>& calls, const ToolFormat& format);

// Lists the tools in the system prompt, for a template that shows calls but not what can be called.
void describe_tools(Conversation& conversation, const ToolFormat& format);

// Adds the optional keywords that some templates take for granted, and leaves each value one type.
void complete_tool(Json& tool);

// Gives calls and their results ids of the kind that the template wants.
void rewrite_ids(std::vector<Message>& messages, CallIds kind);

}  // namespace reprise::chat
