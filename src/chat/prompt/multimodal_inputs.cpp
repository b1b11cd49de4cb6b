#include "chat/prompt/multimodal_inputs.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "chat/image_placeholder.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kKeyDigits = 32;  // a Key in hex

}  // namespace

void MultimodalInputs::add(Key key, ImageInput entry) {
  tokens_ += length(entry.tokens);
  entries_.emplace(key, std::move(entry));
}

std::vector<MultimodalInputs::RenderPart> MultimodalInputs::split(std::string_view escaped) const {
  std::vector<RenderPart> parts;
  std::size_t start = 0;
  for (std::size_t at = entries_.empty() ? std::string_view::npos
                                         : escaped.find(kPlaceholderInRender);
       at != std::string_view::npos; at = escaped.find(kPlaceholderInRender, at + 1)) {
    const std::string_view placeholder =
        escaped.substr(at, kPlaceholderInRender.size() + kKeyDigits);
    const std::optional<Key> key = Key::from_hex(placeholder.substr(kPlaceholderInRender.size()));
    const auto entry = key ? entries_.find(*key) : entries_.end();
    if (entry == entries_.end()) continue;
    parts.push_back({escaped.substr(start, at - start), placeholder, &entry->second});
    start = at + placeholder.size();
  }
  parts.push_back({.text = escaped.substr(start)});
  return parts;
}

std::string MultimodalInputs::spell(std::string_view escaped,
                                    const engine::Vocabulary& vocabulary) const {
  std::string text;
  for (const RenderPart& part : split(escaped)) {
    text += part.text;
    if (part.image == nullptr) break;
    text += vocabulary.spell(part.image->tokens);
  }
  return text;
}

}  // namespace reprise::chat
