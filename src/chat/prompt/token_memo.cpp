#include "chat/prompt/token_memo.h"

#include <algorithm>
#include <optional>
#include <string>

namespace reprise::chat {

Tokens memoized_tokens(storage::NoteCache& memo, Key key, const std::function<Tokens()>& make,
                       Key owner) {
  if (const std::optional<std::string> bytes = memo.get(key)) {
    Tokens tokens(bytes->size() / sizeof(Token));
    std::ranges::copy(*bytes, reinterpret_cast<char*>(tokens.data()));
    return tokens;
  }
  Tokens tokens = make();
  const auto* bytes = reinterpret_cast<const char*>(tokens.data());
  memo.put(key, std::string(bytes, bytes + (tokens.size() * sizeof(Token))), owner);
  return tokens;
}

TokenMemo::TokenMemo(const engine::Vocabulary& vocabulary, std::size_t most_bytes)
    : vocabulary_(vocabulary), memo_(most_bytes) {}

Tokens TokenMemo::tokenize(Scope scope, std::string_view piece, bool continues) const {
  const Key key = within(scope, combine(hash(piece), {.low = continues ? 1U : 0U}));
  const auto make = [&] {
    bytes_tokenised_ += piece.size();
    return vocabulary_.tokenize(piece, {.parse_special = true, .continues = continues});
  };
  return memoized_tokens(memo_, key, make, scope);
}

}  // namespace reprise::chat
