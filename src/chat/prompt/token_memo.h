#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string_view>

#include "base/key.h"
#include "base/tokens.h"
#include "engine/model/vocabulary.h"
#include "storage/metadata_store.h"

namespace reprise::chat {

// The tokens that `known` has under `key`, or else those that `make` gives, which it then has
// for `owner`.
Tokens memoized_tokens(storage::MetadataStore& memo, Key key, const std::function<Tokens()>& make,
                       Key owner = {});

// Tokenises pieces of prompts, and remembers those that were used last, so that a conversation that
// comes back is tokenised only where it is new. Any thread may call it.
class TokenMemo {
 public:
  // `vocabulary` must outlive it.
  TokenMemo(const engine::Vocabulary& vocabulary, std::size_t most_bytes);

  // SpecialTokens become their tokens. A piece that `continues` follows other text.
  Tokens tokenize(Scope scope, std::string_view piece, bool continues) const;
  void forget(Scope scope) const { memo_.forget(scope); }
  void clear() const { memo_.clear(); }

  // Of all the pieces that were not remembered.
  std::size_t bytes_tokenised() const { return bytes_tokenised_; }

 private:
  const engine::Vocabulary& vocabulary_;
  mutable storage::MetadataStore memo_;
  mutable std::atomic<std::size_t> bytes_tokenised_ = 0;
};

}  // namespace reprise::chat
