#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "base/bytes.h"
#include "chat/conversation.h"
#include "chat/options.h"
#include "chat/prompt/multimodal_inputs.h"
#include "storage/note_cache.h"

namespace reprise::chat {

inline constexpr std::size_t kMostImages = 512;  // in one request

// Turns the images of a conversation into tokens. It remembers the tokens of recently used images
// by their URLs' hashes, so that a later turn decodes only its new images. PromptBuilder owns it,
// and any thread may call it.
class ImageCollector {
 public:
  // `tokenize_image` is null if the model takes no images.
  explicit ImageCollector(ImageTokenizer tokenize_image)
      : tokenize_image_(std::move(tokenize_image)) {}

  bool takes_images() const { return tokenize_image_ != nullptr; }

  // Takes the images out of the messages, and leaves a placeholder in the content for each.
  //
  // An image that cannot be used leaves a note that tells the model why. It is not an error,
  // because the client sends the image again with every later turn, which would all fail. Throws a
  // kOverflow Error if the images alone have more than `context` tokens.
  MultimodalInputs collect(Conversation& conversation, Position context) const;

 private:
  // Adds `image` to `inputs` and returns "", or else returns why the image cannot be used.
  std::string add(MultimodalInputs& inputs, const Image& image, Scope scope) const;

  ImageTokenizer tokenize_image_;
  mutable storage::NoteCache memo_{16 * kMiB};
};

}  // namespace reprise::chat
