#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "base/bytes.h"
#include "chat/conversation.h"
#include "chat/options.h"
#include "chat/prompt/multimodal_inputs.h"
#include "storage/metadata_store.h"

namespace reprise::chat {

inline constexpr std::size_t kMostImages = 512;  // in one request

// Reads a conversation's images. It remembers the tokens of the images that were used last, so that
// a conversation that comes back has only its new ones decoded. Any thread may call it.
class ImageCollector {
 public:
  explicit ImageCollector(ImageTokenizer tokenize_image)
      : tokenize_image_(std::move(tokenize_image)) {}

  bool takes_images() const { return tokenize_image_ != nullptr; }

  // Takes the images out of the messages, and leaves their marks in the content.
  //
  // One that cannot be seen leaves a note that tells the model why, since a refusal would meet
  // every later request of the chat. Images that alone exceed `context` throw kOverflow.
  MultimodalInputs collect(Conversation& conversation, Position context) const;

 private:
  // Returns why the image cannot be seen, or nothing.
  std::string add(MultimodalInputs& inputs, const Image& image, Scope scope) const;

  ImageTokenizer tokenize_image_;
  mutable storage::MetadataStore memo_{16 * kMiB};
};

}  // namespace reprise::chat
