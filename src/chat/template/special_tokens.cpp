#include "chat/template/special_tokens.h"

#include <algorithm>
#include <utility>

#include "chat/image_placeholder.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// U+FDD0, a noncharacter that Unicode reserves for a program's internal use. Where a client's text
// has this character, it is doubled.
constexpr std::string_view kEscapeCharacter = "\xEF\xB7\x90";

unsigned char byte_at(std::string_view text, std::size_t at) {
  return static_cast<unsigned char>(text[at]);
}

std::size_t first_character_size(std::string_view text) {
  std::size_t size = 1;
  while (size < text.size() && (byte_at(text, size) & 0xC0U) == 0x80U) ++size;
  return size;
}

// Splits at each single escape character, and turns each doubled one back into the character.
std::vector<std::string> split_at_escapes(std::string_view escaped) {
  std::vector<std::string> parts(1);
  for (auto at = escaped.find(kEscapeCharacter); at != std::string_view::npos;
       at = escaped.find(kEscapeCharacter)) {
    parts.back() += escaped.substr(0, at);
    escaped.remove_prefix(at + kEscapeCharacter.size());
    if (escaped.starts_with(kEscapeCharacter)) {
      parts.back() += kEscapeCharacter;
      escaped.remove_prefix(kEscapeCharacter.size());
    } else {
      parts.emplace_back();
    }
  }
  parts.back() += escaped;
  return parts;
}

}  // namespace

void SpecialTokens::Spellings::add(std::string_view spelling) {
  all_.insert(spelling);
  starts_[byte_at(spelling, 0)].set(byte_at(spelling, 1));
  if (std::ranges::count(sizes_, spelling.size()) == 0) sizes_.push_back(spelling.size());
}

bool SpecialTokens::Spellings::opens(std::string_view text) const {
  return std::ranges::any_of(sizes_,
                             [&](std::size_t size) { return contains(text.substr(0, size)); });
}

std::size_t SpecialTokens::Spellings::find(std::string_view text, std::size_t from) const {
  for (std::size_t at = from; at + 1 < text.size(); ++at) {
    if (starts_[byte_at(text, at)][byte_at(text, at + 1)] && opens(text.substr(at))) return at;
  }
  return text.size();
}

SpecialTokens::SpecialTokens(const engine::Vocabulary& vocabulary, std::string_view template_source,
                             bool keys_are_tags)
    : vocabulary_(vocabulary), keys_are_tags_(keys_are_tags) {
  escaped_.add(kEscapeCharacter);
  escaped_.add(kPlaceholderInRender);
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const std::string& piece = vocabulary.piece(token);
    if (!vocabulary.is_marker(token) || trim_start(piece).empty()) continue;
    // A marker of one character has no inside in which to put the escape character.
    if (first_character_size(piece) == piece.size()) continue;
    const bool spelled = chat::contains(template_source, piece);
    if (spelled || vocabulary.is_control(token)) escaped_.add(piece);
    // The token that ends a turn may not occur in the source: some templates assemble their markers
    // from parts, and end each turn with the variable `eos_token`.
    if ((spelled || vocabulary.ends_reply(token)) && vocabulary.is_seam(token)) seams_.add(piece);
  }
}

bool SpecialTokens::contains(Token token) const {
  return vocabulary_.piece(token) != kEscapeCharacter &&
         escaped_.contains(vocabulary_.piece(token));
}

void SpecialTokens::escape(Conversation& conversation) const {
  for (Message& message : conversation.messages) {
    escape(message.content);
    message.content =
        replace_all(std::move(message.content), kPlaceholderInContent, kPlaceholderInRender);
    escape_name(message.name);
    escape(message.reasoning);
    escape(message.call_id);
    for (ToolCall& call : message.calls) {
      escape(call.id);
      escape_name(call.name);
      escape(call.arguments);
    }
  }
  for (Json& tool : conversation.tools) escape(tool);
  escape(conversation.template_arguments);
}

std::vector<std::string> SpecialTokens::split(std::string_view escaped) const {
  std::vector<std::string> pieces;
  for (const std::string& part : split_at_escapes(escaped)) {
    for (std::size_t at = 0; at < part.size(); at += pieces.back().size()) {
      pieces.push_back(part.substr(at, seams_.find(part, at + 1) - at));
    }
  }
  return pieces;
}

void SpecialTokens::escape(std::string& text) const {
  std::string out;
  std::size_t copied = 0;
  for (auto at = escaped_.find(text, 0); at < text.size(); at = escaped_.find(text, copied)) {
    at += first_character_size(std::string_view(text).substr(at));
    out.append(text, copied, at - copied).append(kEscapeCharacter);
    copied = at;
  }
  if (copied > 0) text = std::move(out.append(text, copied));
}

// Escapes a name or a key. The template may put brackets around it that complete a marker, as when
// the key `think` is rendered as `<think>`. So the name is checked as if it had those brackets.
void SpecialTokens::escape_name(std::string& name) const {
  escape(name += '>');
  if (keys_are_tags_ && (escaped_.opens('<' + name) || escaped_.opens("</" + name))) {
    name.insert(0, kEscapeCharacter);
  }
  name.pop_back();
}

void SpecialTokens::escape(Json& value) const {
  if (value.is_string()) {
    escape(value.get_ref<std::string&>());
  } else if (value.is_array()) {
    for (Json& item : value) escape(item);
  } else if (value.is_object()) {
    Json::object_t escaped;
    escaped.reserve(value.size());
    for (auto& [key, item] : value.get_ref<Json::object_t&>()) {
      std::string name = key;
      escape_name(name);
      escape(item);
      escaped.emplace_back(std::move(name), std::move(item));
    }
    value = std::move(escaped);
  }
}

std::string unescape(std::string_view escaped) {
  std::string text;
  for (const std::string& part : split_at_escapes(escaped)) text += part;
  return text;
}

}  // namespace reprise::chat
