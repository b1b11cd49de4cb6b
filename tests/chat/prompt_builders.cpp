#include "chat/prompt_builders.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>

#include "engine/model/model.h"
#include "engine/sampling/matcher.h"

namespace reprise::chat {
namespace {

Templates templates_in(const std::filesystem::path& folder) {
  Templates templates;
  if (!is_directory(folder)) return templates;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".jinja") continue;
    std::ifstream file(entry.path());
    templates[entry.path().stem().string()] = {std::istreambuf_iterator<char>(file), {}};
  }
  return templates;
}

}  // namespace

const Templates& own_templates() {
  static const Templates templates = templates_in(TEMPLATES);
  return templates;
}

Templates real_templates() {
  const char* named = std::getenv("REPRISE_TEMPLATES");
  return templates_in(named != nullptr ? named : "../../shared/templates");
}

Templates tool_templates() {
  Templates templates = own_templates();
  for (const auto& [name, source] : real_templates()) {
    if (prompt_builder(source).format().tools) templates[name] = source;
  }
  return templates;
}

Templates format_templates() {
  Templates templates = tool_templates();
  std::set<std::string> seen;
  std::erase_if(templates, [&](const auto& named) {
    return !seen.insert(prompt_builder(named.second).format().describe()).second;
  });
  return templates;
}

const engine::Vocabulary& vocabulary() {
  static const engine::Model model({.path = "models/attention.gguf"});
  return model.vocabulary();
}

const PromptBuilder& prompt_builder(std::string_view source) {
  // The model is created first, so that it is destroyed after the builders that use it.
  const engine::Vocabulary& words = vocabulary();
  static storage::NoteCache nothing(0);
  static std::map<std::string, PromptBuilder> built;
  return built
      .try_emplace(std::string(source), words,
                   PromptOptions{.template_source = std::string(source)}, nothing)
      .first->second;
}

Tokens tokenize(const std::string& text) {
  return vocabulary().tokenize(text, {.parse_special = true});
}

std::string spell(TokenView tokens) {
  std::string text;
  for (const Token token : tokens) text += vocabulary().piece(token);
  return text;
}

Tokens markers_in(Tokens tokens) {
  std::erase_if(tokens, [](Token token) { return !vocabulary().is_marker(token); });
  return tokens;
}

std::string refusal_of(const Constraint& constraint, const std::string& reply) {
  engine::Matcher matcher(vocabulary(), constraint);
  for (std::size_t at = 0; at < reply.size(); ++at) {
    Token token = 0;
    while (vocabulary().piece(token) != std::string_view(&reply[at], 1)) ++token;
    if (!matcher.allows(token)) return "nothing like this follows: " + reply.substr(0, at);
    matcher.accept(token);
  }
  const bool may_end = std::ranges::count(matcher.refused(), vocabulary().eos()) == 0;
  return may_end ? "" : "it may not end";
}

}  // namespace reprise::chat
