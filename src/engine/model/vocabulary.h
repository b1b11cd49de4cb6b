#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tokens.h"

struct llama_vocab;
struct RepriseCompiler;

namespace reprise::engine {

struct TokenizeOptions {
  bool add_special = false;    // add the opening and closing tokens that the model asks for
  bool parse_special = false;  // turn control tokens' spellings into those tokens
  bool continues = false;      // the text follows other text, so it gets no opening space
};

// The tokens that lay out a prompt for filling in the middle of a file.
struct InfillTokens {
  std::optional<Token> prefix, suffix, middle, repository, file;

  bool contains(Token token) const {
    return token == prefix || token == suffix || token == middle || token == repository ||
           token == file;
  }
};

// A model's tokenizer. Model owns it, and any thread may call it. A method that takes a token
// requires `contains(token)`, unless it says otherwise.
class Vocabulary {
 public:
  explicit Vocabulary(const llama_vocab* vocab);

  Tokens tokenize(std::string_view text, TokenizeOptions options) const;
  // Throws a kOverflow Error if the start of `text` alone has over twice `context` tokens. Call it
  // before tokenize(), which takes seconds and gigabytes for a huge text.
  void refuse_if_far_past(Position context, std::string_view text) const;
  // How many of `tokens`, which are the tokenisation of `text`, end within its first `bytes`.
  Position count_within(TokenView tokens, std::string_view text, std::size_t bytes) const;
  // Whether every text can be cut just before this token's spelling, and the two parts tokenised
  // separately, without changing its tokens. Only a marker (see is_marker) can be such a seam.
  bool is_seam(Token token) const;

  // A token's bytes, which may be part of a UTF-8 character. Control tokens are spelled out. This
  // also accepts an image's negative tokens, which together spell "[image]".
  const std::string& piece(Token token) const {
    return token >= 0 ? pieces_[token] : image_piece(token);
  }
  // The tokens' pieces, joined.
  std::string spell(TokenView tokens) const;
  // The piece of an optional token such as bos(), or an empty string if the model lacks it.
  std::string spelling(std::optional<Token> token) const { return token ? piece(*token) : ""; }

  int size() const { return static_cast<int>(pieces_.size()); }
  bool contains(Token token) const { return token >= 0 && token < size(); }
  bool is_control(Token token) const;
  // A control or user-defined token: one that the tokenizer finds by its spelling.
  bool is_marker(Token token) const;
  bool ends_reply(Token token) const;

  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  bool adds_bos() const;
  InfillTokens infill_tokens() const;

  const llama_vocab* handle() const { return vocab_; }
  // Returns llguidance's grammar compiler for this vocabulary. The first call builds a trie of all
  // tokens, which is slow.
  const RepriseCompiler* grammar_compiler() const;

 private:
  static const std::string& image_piece(Token token);

  const llama_vocab* vocab_;
  std::vector<std::string> pieces_;
  mutable std::once_flag compiler_built_;
  mutable std::shared_ptr<RepriseCompiler> compiler_;
};

}  // namespace reprise::engine
