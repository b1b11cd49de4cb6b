#pragma once

#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/format/samples.h"

namespace reprise::chat {

// Works out a family's reply format from the sample replies that its chat template rendered. It
// then adds what known_formats.h has for the template's `source`. TemplateCaps calls it once for a
// model.
//
// A template that shows no reasoning gets `<think>` and `</think>`, since many models generate
// those tags although their templates never mention them.
ReplyFormat derive_format(const Samples& samples, std::string_view source);

}  // namespace reprise::chat
