#include "chat/parse/name.h"

#include "chat/text.h"

namespace reprise::chat {

Read read_name(std::string_view& text, std::span<const std::string> ends, std::string_view& name,
               std::string_view* word) {
  const std::string_view first_end = trim(ends.front());
  for (std::size_t size = 0; size < kLongestRun; ++size) {
    if (size == text.size()) return Read::kMore;
    const char next = text[size];
    name = trim(text.substr(0, size));
    if (name.empty() && is_one_of(next, kWhitespace)) continue;
    // An end never starts within a word, nor at the dot or dash that joins two.
    const bool must_end = is_one_of(next, "<\"\n");
    const bool may_end = !first_end.empty() && !is_word_character(next) && !is_one_of(next, ".-");
    if (!must_end && !may_end) continue;
    std::string_view rest = text.substr(size);
    const Read read = skip(rest, ends, word);
    if (read == Read::kBroken && !must_end) continue;
    text = rest;
    return name.empty() ? Read::kBroken : read;
  }
  return Read::kBroken;
}

}  // namespace reprise::chat
