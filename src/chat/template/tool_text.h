// Does for tools and calls what some chat templates leave undone. TemplateCaps::escape() calls
// these functions after it has escaped the client's text, so the markup that they add becomes
// special tokens.
#pragma once

#include <string>
#include <vector>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/template/probes.h"

namespace reprise::chat {

// Returns `calls` as the model would generate them, for a template that does not render calls. The
// format's arguments must be JSON or Python's literals.
std::string format_calls(const std::vector<ToolCall>& calls, const ToolFormat& format);

// Lists the tools in the system prompt, for a template that does not render their descriptions.
// Adds a system message if there is none.
void describe_tools(Conversation& conversation, const ToolFormat& format);

// Adds the optional keywords, such as `description` and `required`, without which some templates
// raise an error. It also reduces a list of types to one type.
void complete_tool(Json& tool);

// Gives calls and their results ids of the kind that the template needs.
void rewrite_ids(std::vector<Message>& messages, CallIds kind);

}  // namespace reprise::chat
