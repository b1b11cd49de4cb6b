#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/boundaries.h"
#include "base/image.h"
#include "chat/album.h"
#include "chat/dialect.h"
#include "chat/forks.h"
#include "chat/reply_note.h"

namespace reprise::chat {

// A prompt's tokens, and where they lie in its text.
class PromptTokens {
 public:
  // Tokenises an escaped render, but for the `replies` in it, which are in order, and the images.
  PromptTokens(const Dialect& dialect, Scope scope, std::string_view escaped,
               std::span<const ReplyNote> replies, const Album& album = {});

  const Tokens& tokens() const { return tokens_; }
  const ImageFiles& images() const { return images_; }
  Boundaries locate(const SharedText& shared) const;
  // How many tokens every prompt has that begins with `start`, as this one's text does.
  Position before_fork(std::string_view start) const;

 private:
  struct Piece {
    std::size_t start;  // in the unescaped text
    Position first;     // of its tokens
    std::string text;
    bool is_whole;  // a reply or an image: all of its tokens end where it does
  };

  void add_render(Scope scope, std::string_view escaped, const Album& album);
  void add_text(Scope scope, std::string_view escaped);
  void add(std::string text, TokenView tokens, bool is_whole);
  Position within(std::size_t bytes) const;

  const Dialect& dialect_;
  Tokens tokens_;
  ImageFiles images_;
  std::vector<Piece> pieces_;
};

}  // namespace reprise::chat
