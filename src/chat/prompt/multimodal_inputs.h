#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/image.h"
#include "chat/conversation.h"
#include "chat/options.h"
#include "engine/model/vocabulary.h"
#include "storage/metadata_store.h"

namespace reprise::chat {

inline constexpr std::size_t kMostImages = 512;  // in one request

// The images of one conversation, by their marks.
class MultimodalInputs {
 public:
  struct ImageInput {
    Tokens tokens;
    ImageFile file;
  };

  // A stretch of a render, and the image that follows it. The last has none.
  struct RenderPart {
    std::string_view text;
    std::string_view placeholder;
    const ImageInput* image = nullptr;
  };

  void add(Key key, ImageInput entry);
  // Of all that were added, however often.
  Position tokens() const { return tokens_; }

  std::vector<RenderPart> split(std::string_view escaped) const;
  // The render with each image's tokens spelled in place of its mark.
  std::string spell(std::string_view escaped, const engine::Vocabulary& vocabulary) const;

 private:
  std::map<Key, ImageInput> entries_;
  Position tokens_ = 0;
};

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
