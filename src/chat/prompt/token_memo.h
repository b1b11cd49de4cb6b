#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string_view>

#include "base/key.h"
#include "base/tokens.h"
#include "engine/model/vocabulary.h"
#include "storage/note_cache.h"

namespace reprise::chat {

// Returns the tokens that `memo` has under `key`. If it has none, this calls `make` and stores the
// result, which `memo.forget(owner)` removes again.
Tokens memoized_tokens(storage::NoteCache& memo, Key key, const std::function<Tokens()>& make,
                       Key owner = {});

// Tokenises pieces of prompts, and remembers the recently used ones. A client sends its whole
// conversation with every turn, and only the new messages then need to be tokenised. Scopes share
// nothing. TemplateCaps owns it, and any thread may call it.
class TokenMemo {
 public:
  // `vocabulary` must outlive this.
  TokenMemo(const engine::Vocabulary& vocabulary, std::size_t most_bytes);

  // Markers in `piece` become their special tokens. `continues` says that the piece follows other
  // text, so the tokenizer must not put a space before it.
  Tokens tokenize(Scope scope, std::string_view piece, bool continues) const;
  void forget(Scope scope) const { memo_.forget(scope); }
  void clear() const { memo_.clear(); }

  // The total size of the pieces that were not found in the memo.
  std::size_t bytes_tokenised() const { return bytes_tokenised_; }

 private:
  const engine::Vocabulary& vocabulary_;
  mutable storage::NoteCache memo_;
  mutable std::atomic<std::size_t> bytes_tokenised_ = 0;
};

}  // namespace reprise::chat
