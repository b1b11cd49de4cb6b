#pragma once

#include "base/tokens.h"

namespace reprise::engine {

// Guesses up to `most` next tokens: those that followed the longest earlier occurrence of the end
// of `text`, or the latest of several. A short match gives a short draft. It keeps no index, so a
// restored conversation drafts as a resident one does.
Tokens look_up_ngram(TokenView text, Position most);

}  // namespace reprise::engine
