#pragma once

#include <string>

#include "chat/grammar/lark.h"
#include "chat/json.h"
#include "chat/format/reply_format.h"

namespace reprise::chat {

// An expression for the arguments of a tool with these `parameters`, through the format's
// after_arguments. It accepts any schema, and leaves free what it cannot enforce.
std::string arguments_grammar(Lark& lark, const ToolFormat& format, const Json& parameters);

}  // namespace reprise::chat
