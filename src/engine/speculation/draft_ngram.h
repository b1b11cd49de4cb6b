#pragma once

#include "base/tokens.h"

namespace reprise::engine {

// Guesses up to `most` next tokens: those that followed the longest earlier occurrence of the end
// of `text`, or the latest of several. A short match gives a short draft, and a long one
// `most_if_sure` tokens. It keeps no index, so a restored conversation drafts as a resident one
// does.
Tokens look_up_ngram(TokenView text, Position most, Position most_if_sure);

}  // namespace reprise::engine
