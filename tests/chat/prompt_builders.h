// Prompt builders on a tiny model's vocabulary, and templates for them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "chat/prompt/prompt_builder.h"

namespace reprise::chat {

using Templates = std::map<std::string, std::string>;  // sources by name

inline constexpr const char* kNoRealTemplates = "set REPRISE_TEMPLATES to a folder of .jinja files";

// The small templates in tests/chat/templates, one for each kind of reply format.
const Templates& own_templates();
// Real models' templates from the folder in $REPRISE_TEMPLATES, or from a default one. May be
// empty.
Templates real_templates();
// All own templates, and the real ones that can call tools.
Templates tool_templates();
// One of tool_templates() for each distinct format.
Templates format_templates();

const engine::Vocabulary& vocabulary();
// A shared builder for this template. It remembers no replies.
const PromptBuilder& prompt_builder(std::string_view source);

Tokens tokenize(const std::string& text);
std::string spell(TokenView tokens);
Tokens markers_in(Tokens tokens);

// Feeds `reply` to the constraint's grammar byte by byte. Returns where the grammar refused it, or
// "" if the grammar allows it.
std::string refusal_of(const Constraint& constraint, const std::string& reply);

}  // namespace reprise::chat
