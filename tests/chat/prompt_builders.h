// Prompt builders on a tiny model's vocabulary, and templates for them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "chat/prompt/prompt_builder.h"

namespace reprise::chat {

using Templates = std::map<std::string, std::string>;  // sources by name

inline constexpr const char* kNoRealTemplates = "set REPRISE_TEMPLATES to a folder of .jinja files";

// One for each kind of format.
const Templates& own_templates();
Templates real_templates();
// Of both kinds, those that can call tools.
Templates tool_templates();
// Of those, one for each format.
Templates format_templates();

const engine::Vocabulary& vocabulary();
// It remembers nothing.
const PromptBuilder& prompt_builder(std::string_view source);

Tokens tokenize(const std::string& text);
std::string spell(TokenView tokens);
Tokens markers_in(Tokens tokens);

// Where the constraint's grammar refuses a reply that is written byte by byte. Empty if it allows
// it.
std::string refusal_of(const Constraint& constraint, const std::string& reply);

}  // namespace reprise::chat
