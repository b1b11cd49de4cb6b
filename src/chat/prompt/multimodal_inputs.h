#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/image.h"
#include "base/key.h"
#include "engine/model/vocabulary.h"

namespace reprise::chat {

// The images of one request, by the hash in their placeholders (see image_placeholder.h).
// ImageCollector fills it, and PromptTokens uses it to put each image's tokens into the prompt.
// Once it is filled, any thread may use it.
class MultimodalInputs {
 public:
  struct ImageInput {
    Tokens tokens;
    ImageFile file;
  };

  // A stretch of rendered text, and the placeholder and image that follow it.
  struct RenderPart {
    std::string_view text;
    std::string_view placeholder;
    const ImageInput* image = nullptr;
  };

  void add(Key key, ImageInput entry);
  // The tokens of all the images. An image that was added twice counts twice.
  Position tokens() const { return tokens_; }

  // Splits the template's output at the placeholders of these images. The last part has no image.
  std::vector<RenderPart> split(std::string_view escaped) const;
  // Returns the template's output with the text of each image's tokens in place of its placeholder.
  std::string spell(std::string_view escaped, const engine::Vocabulary& vocabulary) const;

 private:
  std::map<Key, ImageInput> entries_;
  Position tokens_ = 0;
};

}  // namespace reprise::chat
