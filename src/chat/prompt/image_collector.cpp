#include "chat/prompt/image_collector.h"

#include <spdlog/spdlog.h>

#include <format>

#include "base/error.h"
#include "chat/data_url.h"
#include "chat/image_placeholder.h"
#include "chat/prompt/token_memo.h"

namespace reprise::chat {
namespace {

void check_length(const MultimodalInputs& inputs, Position context) {
  if (inputs.tokens() <= context) return;
  throw Error(
      {.tokens = inputs.tokens(), .context = context, .counted_all = false},
      std::format(
          "This model's maximum context length is {} tokens, and the images alone take more",
          context));
}

// The image's stand-in text, with `problem` as its reason: "[image left out: PROBLEM]".
std::string note_for(const Image& image, const std::string& problem) {
  std::string note = image.stand_in;
  return note.replace(note.rfind(kOnlyText), kOnlyText.size(), problem);
}

}  // namespace

MultimodalInputs ImageCollector::collect(Conversation& conversation, Position context) const {
  MultimodalInputs inputs;
  std::size_t count = 0;
  // Only the last image that is left out is logged, and only if no reply has followed it. Otherwise
  // every later turn would log it again.
  std::string warning;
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
