#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/image.h"
#include "base/key.h"
#include "engine/model/vocabulary.h"

namespace reprise::chat {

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

}  // namespace reprise::chat
