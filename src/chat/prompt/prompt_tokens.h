#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/boundaries.h"
#include "base/image.h"
#include "chat/prompt/multimodal_inputs.h"
#include "chat/prompt/prompt_boundaries.h"
#include "chat/prompt/reply_note.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// A prompt's tokens, and where they lie in its text.
class PromptTokens {
 public:
  // Tokenises an escaped render, but for the `replies` in it, which are in order, and the images.
  PromptTokens(const TemplateCaps& caps, Scope scope, std::string_view escaped,
               std::span<const ReplyNote> replies, const MultimodalInputs& inputs = {});

  const Tokens& tokens() const { return tokens_; }
  const ImageFiles& images() const { return images_; }
  Boundaries locate(const SharedText& shared) const;
  // How many tokens every prompt has that begins with `start`, as this one's text does.
  Position tokens_before_fork(std::string_view start) const;

 private:
  struct TokenizedPiece {
    std::size_t start;  // in the unescaped text
    Position first;     // of its tokens
    std::string text;
    bool is_whole;  // a reply or an image: all of its tokens end where it does
  };

  void add_render(Scope scope, std::string_view escaped, const MultimodalInputs& inputs);
  void add_text(Scope scope, std::string_view escaped);
  void add(std::string text, TokenView tokens, bool is_whole);
  Position tokens_within(std::size_t bytes) const;

  const TemplateCaps& caps_;
  Tokens tokens_;
  ImageFiles images_;
  std::vector<TokenizedPiece> pieces_;
};

}  // namespace reprise::chat
