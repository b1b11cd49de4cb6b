#include "engine/speculation/draft_ngram.h"

#include <algorithm>

namespace reprise::engine {
namespace {

constexpr Position kShortestMatch = 3;
constexpr Position kSureMatch = 12;
constexpr Position kLongestMatch = 32;  // a longer one is no better evidence, and bounds the search
constexpr Position kDraftedPerMatched = 2;

// How many tokens before `end` equal the last ones of the text.
Position match_at(TokenView text, Position end) {
  const Position most = std::min(end, kLongestMatch);
  Position count = 0;
  while (count < most && text[end - 1 - count] == text[text.size() - 1 - count]) ++count;
  return count;
}

}  // namespace

Tokens look_up_ngram(TokenView text, Position most, Position most_if_sure) {
  if (most == 0 && most_if_sure == 0) return {};  // spares a search of the whole text
  Position matched = 0;
  Position from = 0;
  for (Position end = length(text) - 1; end > 0 && matched < kLongestMatch; --end) {
    if (text[end - 1] != text.back()) continue;
    if (const Position count = match_at(text, end); count > matched) {
      matched = count;
      from = end;
    }
  }
  if (matched < kShortestMatch) return {};

  const TokenView followed = text.subspan(from);
  const Position wanted =
      matched >= kSureMatch ? most_if_sure : std::min(most, kDraftedPerMatched * matched);
  Tokens draft;
  while (length(draft) < wanted) {
    const Token token = followed[draft.size() % followed.size()];  // a loop goes round again
    if (token < 0) break;                                          // an image
    draft.push_back(token);
  }
  return draft;
}

}  // namespace reprise::engine
