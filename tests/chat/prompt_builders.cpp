#include "chat/prompt_builders.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "chat/parse/tool_format.h"
#include "engine/model/model.h"

namespace reprise::chat {
namespace {

Templates templates_in(const std::filesystem::path& folder) {
  Templates templates;
  if (!is_directory(folder)) return templates;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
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
    if (find_tool_format(source) != nullptr) templates[name] = source;
  }
  return templates;
}

const engine::Vocabulary& vocabulary() {
  static const engine::Model model({.path = "models/attention.gguf"});
  return model.vocabulary();
}

PromptBuilder prompt_builder(const std::string& source) {
  static storage::MetadataStore nothing(0);
  return {vocabulary(), {.template_source = source}, nothing};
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

}  // namespace reprise::chat
