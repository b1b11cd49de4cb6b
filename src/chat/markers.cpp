#include "chat/markers.h"

#include <algorithm>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// U+FDD0, which Unicode keeps for a program's own use. Doubled, it stands for itself.
constexpr std::string_view kCut = "\xEF\xB7\x90";

std::size_t first_character_size(std::string_view text) {
  std::size_t size = 1;
  while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) ++size;
  return size;
}

std::vector<std::string> split_at_cuts(std::string_view escaped) {
  std::vector<std::string> parts(1);
  for (auto at = escaped.find(kCut); at != std::string_view::npos; at = escaped.find(kCut)) {
    parts.back() += escaped.substr(0, at);
    escaped.remove_prefix(at + kCut.size());
    if (escaped.starts_with(kCut)) {
      parts.back() += kCut;
      escaped.remove_prefix(kCut.size());
    } else {
      parts.emplace_back();
    }
  }
  parts.back() += escaped;
  return parts;
}

}  // namespace

Markers::Markers(const engine::Vocabulary& vocabulary, std::string_view template_source)
    : vocabulary_(vocabulary) {
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const std::string& piece = vocabulary.piece(token);
    if (!vocabulary.is_marker(token) || trim_start(piece).empty()) continue;
    if (first_character_size(piece) == piece.size()) continue;
    if (!vocabulary.is_control(token) && !chat::contains(template_source, piece)) continue;
    spellings_.insert(piece);
    auto& sizes = sizes_.at(static_cast<unsigned char>(piece.front()));
    if (std::ranges::find(sizes, piece.size()) == sizes.end()) sizes.push_back(piece.size());
  }
}

bool Markers::contains(Token token) const {
  return spellings_.contains(vocabulary_.piece(token));
}

void Markers::escape(Conversation& conversation) const {
  for (Message& message : conversation.messages) {
    escape(message.content);
    escape(message.name);
    escape(message.reasoning);
    escape(message.call_id);
    for (ToolCall& call : message.calls) {
      escape(call.id);
      escape(call.name);
      escape(call.arguments);
    }
  }
  for (Json& tool : conversation.tools) escape(tool);
  escape(conversation.template_arguments);
}

Tokens Markers::tokenize(std::string_view escaped, bool continues) const {
  Tokens tokens;
  for (const std::string& part : split_at_cuts(escaped)) {
    const Tokens more = vocabulary_.tokenize(
        part, {.parse_special = true, .continues = continues || !tokens.empty()});
    tokens.insert(tokens.end(), more.begin(), more.end());
  }
  return tokens;
}

bool Markers::starts_with_marker(std::string_view text) const {
  return std::ranges::any_of(
      sizes_.at(static_cast<unsigned char>(text.front())),
      [&](std::size_t size) { return spellings_.contains(text.substr(0, size)); });
}

void Markers::escape(std::string& text) const {
  std::string out;
  out.reserve(text.size());
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view character = rest.substr(0, first_character_size(rest));
    out += character;
    if (character == kCut || starts_with_marker(rest)) out += kCut;
    rest.remove_prefix(character.size());
  }
  text = std::move(out);
}

void Markers::escape(Json& value) const {
  if (value.is_string()) {
    escape(value.get_ref<std::string&>());
  } else if (value.is_array()) {
    for (Json& item : value) escape(item);
  } else if (value.is_object()) {
    Json::object_t escaped;
    escaped.reserve(value.size());
    for (auto& [key, item] : value.get_ref<Json::object_t&>()) {
      std::string name = key;
      escape(name);
      escape(item);
      escaped.emplace_back(std::move(name), std::move(item));
    }
    value = std::move(escaped);
  }
}

std::string unescape(std::string_view escaped) {
  std::string text;
  for (const std::string& part : split_at_cuts(escaped)) text += part;
  return text;
}

}  // namespace reprise::chat
