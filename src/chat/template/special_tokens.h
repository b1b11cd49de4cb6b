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

// Keeps a client's text from becoming special tokens. A marker is the text of such a token, like
// `<|im_end|>`. If a message quotes one, the model must see ordinary text and not the end of a
// turn.
//
// escape() inserts an escape character, U+FDD0, after the first character of each marker in the
// conversation. The template then no longer recognises the marker, and passes the character
// through. Its output is called an escaped render. split() divides that at the escape characters,
// so `<` and `|im_end|>` are tokenised separately, while the template's own markers stay whole.
//
// TemplateCaps owns it. It is immutable, so any thread may call it.
class SpecialTokens {
 public:
  // The markers are all control tokens, and those user-defined tokens that occur in
  // `template_source`. Other user-defined tokens, such as Gemma's indents and HTML tags, are
  // ordinary words. `keys_are_tags` says that the template renders an argument's key as `<KEY>`.
  // `vocabulary` must outlive this.
  SpecialTokens(const engine::Vocabulary& vocabulary, std::string_view template_source,
                bool keys_are_tags);

  // Whether `token` is one of the markers.
  bool contains(Token token) const;
  // Escapes the messages, the tools and the template's arguments. Also gives image placeholders the
  // prefix that they have in a render.
  void escape(Conversation& conversation) const;
  // Divides an escaped render, or a part of one, into pieces to tokenise separately, and removes
  // the escape characters. A piece also starts at each of the template's markers where that changes
  // no token, so that TokenMemo can reuse the tokens of earlier messages.
  std::vector<std::string> split(std::string_view escaped) const;
  // Whether `piece` has the same tokens after other text as it has alone.
  bool stands_alone(std::string_view piece) const { return seams_.opens(piece); }

 private:
  // A set of strings of two or more bytes, for which a long text can be searched quickly. It keeps
  // views, so the strings must outlive it.
  class Spellings {
   public:
    void add(std::string_view spelling);
    bool contains(std::string_view text) const { return all_.contains(text); }
    // Whether `text` starts with one of the strings.
    bool opens(std::string_view text) const;
    // The first offset, from `from` on, at which one of the strings starts, or else the size of
    // `text`.
    std::size_t find(std::string_view text, std::size_t from) const;

   private:
    std::unordered_set<std::string_view> all_;
    std::array<std::bitset<256>, 256> starts_;  // for each first byte, the possible second bytes
    std::vector<std::size_t> sizes_;            // the distinct sizes of the strings
  };

  void escape(std::string& text) const;
  void escape_name(std::string& name) const;
  void escape(Json& value) const;

  const engine::Vocabulary& vocabulary_;
  bool keys_are_tags_;
  Spellings escaped_;  // the markers, the image placeholder's prefix and the escape character
  Spellings seams_;    // the markers before which text can be divided without changing its tokens
};

// Returns an escaped render without its escape characters.
std::string unescape(std::string_view escaped);

}  // namespace reprise::chat
