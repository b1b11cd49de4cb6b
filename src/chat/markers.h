#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "chat/conversation.h"
#include "engine/vocabulary.h"

namespace reprise::chat {

// Keeps marker strings in a conversation, such as <|im_end|>, from becoming their tokens. Each gets
// a cut after its first character. The cut passes through the template, which no longer recognises
// the marker either, and the two sides are tokenised apart.
class Markers {
 public:
  // The markers are the control tokens, and the user-defined ones that `template_source` spells.
  // The other user-defined ones, such as Gemma's indents and HTML tags, are ordinary words.
  Markers(const engine::Vocabulary& vocabulary, std::string_view template_source);

  bool contains(Token token) const;
  void escape(Conversation& conversation) const;
  // Tokenises a part of a render of an escaped conversation: the first, unless it `continues`.
  Tokens tokenize(std::string_view escaped, bool continues) const;

 private:
  bool starts_with_marker(std::string_view text) const;
  void escape(std::string& text) const;
  void escape(Json& value) const;

  const engine::Vocabulary& vocabulary_;
  std::unordered_set<std::string_view> spellings_;
  std::array<std::vector<std::size_t>, 256> sizes_;  // of the spellings, by their first byte
};

// A render of an escaped conversation, without the cuts.
std::string unescape(std::string_view escaped);

}  // namespace reprise::chat
