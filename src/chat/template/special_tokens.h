#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "chat/conversation.h"
#include "engine/model/vocabulary.h"

namespace reprise::chat {

// Keeps marker strings in a conversation, such as <|im_end|>, from becoming their tokens. Each gets
// a cut after its first character. The cut passes through the template, which no longer recognises
// the marker either, and the two sides are tokenised apart.
class SpecialTokens {
 public:
  // The markers are the control tokens, and the user-defined ones that `template_source` spells.
  // The other user-defined ones, such as Gemma's indents and HTML tags, are ordinary words.
  // With `keys_are_tags` the template writes an argument's key as <KEY>.
  SpecialTokens(const engine::Vocabulary& vocabulary, std::string_view template_source,
                bool keys_are_tags);

  bool contains(Token token) const;
  void escape(Conversation& conversation) const;
  // Gives a part of a render of an escaped conversation, unescaped, in pieces that are tokenised
  // apart. They part at the cuts, and before the template's markers where that changes no token.
  std::vector<std::string> split(std::string_view escaped) const;
  // Whether a piece has the same tokens after other text as it has alone.
  bool stands_alone(std::string_view piece) const { return seams_.opens(piece); }

 private:
  class Spellings {
   public:
    void add(std::string_view spelling);
    bool contains(std::string_view text) const { return all_.contains(text); }
    bool opens(std::string_view text) const;
    // Where the first of them starts in `text`, from `from` on. The text's size if none does.
    std::size_t find(std::string_view text, std::size_t from) const;

   private:
    std::unordered_set<std::string_view> all_;
    std::array<std::bitset<256>, 256> starts_;  // the second bytes that follow each first
    std::vector<std::size_t> sizes_;
  };

  void escape(std::string& text) const;
  void escape_name(std::string& name) const;
  void escape(Json& value) const;

  const engine::Vocabulary& vocabulary_;
  bool keys_are_tags_;
  Spellings escaped_;  // the markers, an image's mark, and the cut itself
  Spellings seams_;
};

// A render of an escaped conversation, without the cuts.
std::string unescape(std::string_view escaped);

}  // namespace reprise::chat
