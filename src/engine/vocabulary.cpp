#include "engine/vocabulary.h"

#include <llama.h>

namespace reprise::engine {
namespace {

std::optional<Token> if_defined(llama_token token) {
  return token == LLAMA_TOKEN_NULL ? std::nullopt : std::optional(token);
}

// Runs a libllama call that returns minus the size it needs when `out` is too small.
template <typename Container, typename Call>
Container filled(std::size_t guess, Call call) {
  Container out(guess, 0);
  int size = call(out.data(), static_cast<int>(out.size()));
  if (size < 0) {
    out.resize(-size);
    size = call(out.data(), -size);
  }
  out.resize(size);
  return out;
}

}  // namespace

Vocabulary::Vocabulary(const llama_vocab* vocab)
    : vocab_(vocab), pieces_(llama_vocab_n_tokens(vocab)) {
  for (Token token = 0; token < size(); ++token) {
    pieces_[token] = filled<std::string>(0, [&](char* out, int room) {
      return llama_token_to_piece(vocab, token, out, room, /*lstrip=*/0, /*special=*/true);
    });
  }
}

Tokens Vocabulary::tokenize(std::string_view text, TokenizeOptions options) const {
  if (options.continues) {
    // SentencePiece opens every text with a space. A line break in front takes it instead.
    const Tokens lead = tokenize("\n", {});
    Tokens tokens = tokenize("\n" + std::string(text), {.parse_special = options.parse_special});
    if (common_prefix(tokens, lead) == length(lead)) {
      tokens.erase(tokens.begin(), tokens.begin() + length(lead));
      return tokens;
    }
  }
  return filled<Tokens>(text.size() + 2, [&](Token* out, int room) {
    return llama_tokenize(vocab_, text.empty() ? "" : text.data(), static_cast<int>(text.size()),
                          out, room, options.add_special, options.parse_special);
  });
}

std::vector<std::size_t> Vocabulary::token_ends(TokenView tokens, std::string_view text) const {
  // Tokenizers add a BOS and opening spaces, and swallow white space beside some markers.
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  std::vector<std::size_t> ends;
  ends.reserve(tokens.size());
  std::size_t at = 0;
  for (const Token token : tokens) {
    const bool added = ends.empty() && token == bos() && !text.starts_with(piece(token));
    for (const char c : added ? std::string_view() : piece(token)) {
      while (at < text.size() && !is_space(c) && is_space(text[at])) ++at;
      if (at < text.size() && (text[at] == c || !is_space(c))) ++at;
    }
    ends.push_back(at);
  }
  return ends;
}

bool Vocabulary::is_control(Token token) const {
  return llama_vocab_is_control(vocab_, token);
}

bool Vocabulary::is_marker(Token token) const {
  constexpr int kSpelled =
      LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_USER_DEFINED | LLAMA_TOKEN_ATTR_UNKNOWN;
  return (llama_vocab_get_attr(vocab_, token) & kSpelled) != 0;
}

bool Vocabulary::ends_reply(Token token) const {
  return llama_vocab_is_eog(vocab_, token);
}

std::optional<Token> Vocabulary::bos() const {
  return if_defined(llama_vocab_bos(vocab_));
}

std::optional<Token> Vocabulary::eos() const {
  return if_defined(llama_vocab_eos(vocab_));
}

bool Vocabulary::adds_bos() const {
  return llama_vocab_get_add_bos(vocab_);
}

}  // namespace reprise::engine
