#include "engine/model/vocabulary.h"

#include <llama.h>
#include <reprise_rust.h>

#include <algorithm>
#include <cctype>
#include <iterator>

#include "base/error.h"
#include "base/image.h"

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

Tokens tokenize_part(const llama_vocab* vocab, std::string_view text, TokenizeOptions options) {
  if (options.continues) {
    // SentencePiece adds a space at the start of every text. To avoid that, put a line break in
    // front, and remove its tokens afterwards. If the line break merges with the text, fall
    // through.
    const Tokens lead = tokenize_part(vocab, "\n", {});
    Tokens tokens =
        tokenize_part(vocab, "\n" + std::string(text), {.parse_special = options.parse_special});
    if (common_prefix(tokens, lead) == length(lead)) {
      tokens.erase(tokens.begin(), tokens.begin() + length(lead));
      return tokens;
    }
  }
  return filled<Tokens>(text.size() + 2, [&](Token* out, int room) {
    return llama_tokenize(vocab, text.empty() ? "" : text.data(), static_cast<int>(text.size()),
                          out, room, options.add_special, options.parse_special);
  });
}

bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

std::size_t character_start(std::string_view text, std::size_t at) {
  for (int i = 0; i < 3 && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U; ++i) --at;
  return at;
}

// Finds a place shortly before `at` where a cut is least likely to change the tokens. The best is
// where punctuation follows a word. The next best is before a `<` or `[`, so that a control token's
// spelling stays whole.
std::size_t least_disruptive_cut(std::string_view text, std::size_t at) {
  constexpr std::size_t kSearchedBytes = 1024;
  for (std::size_t cut = at; cut > at - kSearchedBytes; --cut) {
    if (std::ispunct(static_cast<unsigned char>(text[cut - 1])) != 0) continue;
    for (const std::string_view punctuation : {",", "\"", "\uFF0C", "\u3002"}) {
      if (text.substr(cut).starts_with(punctuation)) return cut;
    }
  }
  const std::size_t marker = text.substr(at - kSearchedBytes, kSearchedBytes).find_last_of("<[");
  return marker == std::string_view::npos ? character_start(text, at)
                                          : at - kSearchedBytes + marker;
}

// How many bytes of `text` one llama_tokenize call can take safely. For many models libllama finds
// words with std::regex, which recurses for each character, so a word of 32,000 letters overflows
// an 8 MiB stack.
std::size_t safe_size(std::string_view text) {
  constexpr std::size_t kLongestWord = 4096;
  std::size_t word = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    // Some models' words run on through line breaks and slashes.
    if (is_space(text[at - 1]) && !is_space(text[at]) && text[at] != '/') word = at;
    if (at - word == kLongestWord) return least_disruptive_cut(text, at);
  }
  return text.size();
}

// How many bytes of `text` the next llama_tokenize call should take. Long texts are cut, because
// libllama needs up to 100 bytes of memory for each byte. A cut goes before a space, and only where
// tokenising the bytes around it, with and without the cut, gives the same tokens.
std::size_t part_size(const llama_vocab* vocab, std::string_view text, bool parse_special) {
  constexpr std::size_t kUsual = 32 << 10;
  constexpr std::size_t kLongest = 256 << 10;
  constexpr std::size_t kAround = 256;
  if (text.size() <= 2 * kUsual) return safe_size(text);
  const auto tokens_of = [&](std::size_t from, std::size_t to) {
    return tokenize_part(vocab, text.substr(from, to - from),
                         {.parse_special = parse_special, .continues = true});
  };
  const std::size_t most = std::min(text.size(), kLongest);
  const std::size_t safe = safe_size(text.substr(0, most));
  for (std::size_t at = kUsual; at + kAround < safe; ++at) {
    if (!is_space(text[at]) || is_space(text[at - 1])) continue;
    const std::size_t from = character_start(text, at - kAround);
    const std::size_t to = character_start(text, at + kAround);
    Tokens apart = tokens_of(from, at);
    std::ranges::copy(tokens_of(at, to), std::back_inserter(apart));
    if (apart == tokens_of(from, to)) return at;
    at += kAround;
  }
  return safe == most && most < text.size() ? least_disruptive_cut(text, most) : safe;
}

// Whether, in some text, `second` could start strictly inside `first`.
bool starts_inside(std::string_view first, std::string_view second) {
  for (std::size_t at = 1; at < first.size(); ++at) {
    if (first.substr(at).starts_with(second) || second.starts_with(first.substr(at))) return true;
  }
  return false;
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
  // A long text is tokenised in parts. The first part gets the model's closing token, so the later
  // parts' tokens are inserted before that.
  const bool closes = options.add_special && (llama_vocab_get_add_eos(vocab_) ||
                                              llama_vocab_type(vocab_) == LLAMA_VOCAB_TYPE_WPM);
  Tokens tokens;
  do {
    const std::size_t size = part_size(vocab_, text, options.parse_special);
    const Tokens more = tokenize_part(vocab_, text.substr(0, size), options);
    tokens.insert(tokens.end() - (closes && !tokens.empty() ? 1 : 0), more.begin(), more.end());
    text.remove_prefix(size);
    options = {.parse_special = options.parse_special, .continues = true};
  } while (!text.empty());
  return tokens;
}

void Vocabulary::refuse_if_far_past(Position context, std::string_view text) const {
  const std::size_t sample = std::size_t{16} * context;  // prose has about 4 bytes a token
  Position counted = 0;
  while (text.size() > sample && counted / 2 <= context) {
    const std::size_t size = character_start(text, sample);
    counted += length(tokenize(text.substr(0, size), {}));
    text.remove_prefix(size);
  }
  if (counted / 2 <= context) return;
  throw Error({.tokens = counted, .context = context, .counted_all = false},
              "This model's maximum context length is " + std::to_string(context) +
                  " tokens, and the prompt is several times that");
}

Position Vocabulary::count_within(TokenView tokens, std::string_view text,
                                  std::size_t bytes) const {
  // The pieces do not spell the text exactly: tokenizers add a BOS and opening spaces, and swallow
  // white space beside some markers. So white space on either side is skipped where it differs.
  Position count = 0;
  std::size_t at = 0;
  for (const Token token : tokens) {
    const bool added = count == 0 && token == bos() && !text.starts_with(piece(token));
    for (const char c : added ? std::string_view() : piece(token)) {
      while (at < text.size() && !is_space(c) && is_space(text[at])) ++at;
      if (at < text.size() && (text[at] == c || !is_space(c))) ++at;
    }
    if (at > bytes) break;
    ++count;
  }
  return count;
}

// libllama first finds the markers, longest first, and then tokenises the texts between them
// separately. So a token can cross a marker's start only if it is an overlapping marker, or one
// that swallows the white space before it.
bool Vocabulary::is_seam(Token token) const {
  const std::string& own = piece(token);
  if (!is_marker(token) || own.empty() || std::ranges::any_of(own, is_space)) return false;
  for (Token other = 0; other < size(); ++other) {
    if (!is_marker(other)) continue;
    const bool strips = (llama_vocab_get_attr(vocab_, other) & LLAMA_TOKEN_ATTR_LSTRIP) != 0;
    if (strips && piece(other).starts_with(own)) return false;
    if (starts_inside(own, piece(other)) || starts_inside(piece(other), own)) return false;
  }
  return true;
}

const std::string& Vocabulary::image_piece(Token token) {
  static const std::string first = "[image]";
  static const std::string later;
  return continues_image(token) ? later : first;
}

std::string Vocabulary::spell(TokenView tokens) const {
  std::string text;
  for (const Token token : tokens) text += piece(token);
  return text;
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

InfillTokens Vocabulary::infill_tokens() const {
  return {if_defined(llama_vocab_fim_pre(vocab_)), if_defined(llama_vocab_fim_suf(vocab_)),
          if_defined(llama_vocab_fim_mid(vocab_)), if_defined(llama_vocab_fim_rep(vocab_)),
          if_defined(llama_vocab_fim_sep(vocab_))};
}

const RepriseCompiler* Vocabulary::grammar_compiler() const {
  std::call_once(compiler_built_, [this] {
    std::vector<ReprisePiece> pieces;
    pieces.reserve(pieces_.size());
    for (Token token = 0; token < size(); ++token) {
      pieces.push_back({.text = rust::borrow(piece(token)), .ends_reply = ends_reply(token)});
    }
    std::string reason;
    compiler_.reset(reprise_compiler_new(pieces.data(), pieces.size(), rust::sink_to(reason)),
                    reprise_compiler_free);
  });
  if (!compiler_) throw Error::failed("this model's vocabulary cannot be held to a grammar");
  return compiler_.get();
}

}  // namespace reprise::engine
