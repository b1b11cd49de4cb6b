#include "chat/prompt/multimodal_inputs.h"

#include <spdlog/spdlog.h>

#include <format>
#include <optional>

#include "base/error.h"
#include "chat/data_url.h"
#include "chat/image_placeholder.h"
#include "chat/prompt/token_memo.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kKeyDigits = 32;

void check_length(const MultimodalInputs& inputs, Position context) {
  if (inputs.tokens() <= context) return;
  throw Error(
      {.tokens = inputs.tokens(), .context = context, .counted_all = false},
      std::format(
          "This model's maximum context length is {} tokens, and the images alone take more",
          context));
}

std::string note_for(const Image& image, const std::string& problem) {
  std::string note = image.stand_in;
  return note.replace(note.rfind(kOnlyText), kOnlyText.size(), problem);
}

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

MultimodalInputs ImageCollector::collect(Conversation& conversation, Position context) const {
  MultimodalInputs inputs;
  std::size_t count = 0;
  std::string warning;  // of the last one that is left out, and only if no reply has followed it
  for (Message& message : conversation.messages) {
    if (message.role == Role::kAssistant) warning.clear();
    std::string content;
    std::size_t copied = 0;
    for (const Image& image : std::exchange(message.images, {})) {
      content.append(message.content, copied, image.at - copied);
      const std::string problem = takes_images() && ++count > kMostImages
                                      ? std::format("a request may have {} images", kMostImages)
                                      : add(inputs, image, conversation.scope);
      if (problem.empty()) {
        content.append(kPlaceholderInContent).append(image.key.hex());
      } else {
        content += note_for(image, problem);
        warning =
            image.field + " is left out: " + (takes_images() ? problem : "images need --mmproj");
      }
      copied = image.at + image.stand_in.size();
      check_length(inputs, context);
    }
    if (copied > 0) message.content = std::move(content.append(message.content, copied));
  }
  if (!warning.empty()) spdlog::warn(warning);
  return inputs;
}

std::string ImageCollector::add(MultimodalInputs& inputs, const Image& image, Scope scope) const {
  if (!takes_images()) return std::string(kOnlyText);
  if (!is_data_url(*image.url))
    return "no URL or file is fetched; send the image itself, in base64";
  try {
    const ImageFile file = [url = image.url] { return decode_data_url(*url); };
    const auto tokenize = [&] { return tokenize_image_(file()); };
    inputs.add(image.key, {memoized_tokens(memo_, within(scope, image.key), tokenize), file});
    return "";
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kInvalid) throw;
    return error.what();
  }
}

}  // namespace reprise::chat
