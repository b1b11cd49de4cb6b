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

// Tokenises a rendered prompt, and maps offsets in its text to token positions. It tokenises piece
// by piece, so that text which TokenMemo has seen, earlier replies and images can each supply their
// own tokens. It lives while one prompt is built, and does not change after construction.
class PromptTokens {
 public:
  // `escaped` is the template's output, with the escapes of SpecialTokens. `replies` are ranges of
  // it, in order, that take their stored tokens. `caps` must outlive this.
  PromptTokens(const TemplateCaps& caps, Scope scope, std::string_view escaped,
               std::span<const ReplyNote> replies, const MultimodalInputs& inputs = {});

  const Tokens& tokens() const { return tokens_; }
  // Each image's file, by the position just after its tokens.
  const ImageFiles& images() const { return images_; }
  // Converts prefixes of the prompt's text to token positions.
  Boundaries locate(const SharedText& shared) const;
  // `start` is a prefix of the escaped text. Returns how many of these tokens any prompt with that
  // prefix will share, whatever text follows it.
  Position tokens_before_fork(std::string_view start) const;

 private:
  struct TokenizedPiece {
    std::size_t start;  // its offset in the unescaped text
    Position first;     // the position of its first token
    std::string text;
    bool is_whole;  // a reply or an image, inside which no position is looked for
  };

  void add_render(Scope scope, std::string_view escaped, const MultimodalInputs& inputs);
  void add_text(Scope scope, std::string_view escaped);
  void add(std::string text, TokenView tokens, bool is_whole);
  // How many tokens end within the first `bytes` of the unescaped text.
  Position tokens_within(std::size_t bytes) const;

  const TemplateCaps& caps_;
  Tokens tokens_;
  ImageFiles images_;
  std::vector<TokenizedPiece> pieces_;
};

}  // namespace reprise::chat
