#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/boundaries.h"
#include "chat/dialect.h"
#include "chat/forks.h"
#include "chat/reply_note.h"

namespace reprise::chat {

// A prompt's tokens, and where they lie in its text.
class PromptTokens {
 public:
  // Tokenises an escaped render, but for the `replies` in it, which are in order.
  PromptTokens(const Dialect& dialect, std::string_view escaped,
               std::span<const ReplyNote> replies);

  const Tokens& tokens() const { return tokens_; }
  Boundaries locate(const SharedText& shared) const;
  // How many tokens every prompt has that begins with `start`, as this one's text does.
  Position before_fork(std::string_view start) const;

 private:
  void add_text(std::string_view escaped);
  Position within(std::size_t bytes) const;

  const Dialect& dialect_;
  Tokens tokens_;
  // Of each token, in the unescaped text. All of a reply's tokens end where the reply does.
  std::vector<std::size_t> ends_;
  std::size_t bytes_ = 0;
};

}  // namespace reprise::chat
