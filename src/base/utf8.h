#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string_view>
#include <utility>

namespace reprise {

// The size in bytes of `text` without an incomplete UTF-8 character at its end. A token may end in
// the middle of a character, and such bytes must wait for the next token before they are sent.
inline std::size_t whole_characters(std::string_view text) {
  // Step back to the last character's first byte. The number of leading ones in a byte is 0 for
  // ASCII, 1 for a continuation byte, and otherwise the size of the character.
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    const auto size = std::countl_one(static_cast<unsigned char>(text[text.size() - back]));
    if (size != 1) return text.size() - (std::cmp_greater(size, back) && size <= 4 ? back : 0);
  }
  return text.size();
}

}  // namespace reprise
