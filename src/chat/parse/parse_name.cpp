#include "chat/parse/parse_name.h"

#include "chat/text.h"

namespace reprise::chat {

ParseStatus parse_name(std::string_view& text, std::span<const std::string> ends,
                       std::string_view& name, std::string_view* word) {
  const std::string_view first_end = trim(ends.front());
  for (std::size_t size = 0; size < kLongestRun; ++size) {
    if (size == text.size()) return ParseStatus::kNeedMore;
    const char next = text[size];
    name = trim(text.substr(0, size));
    if (name.empty() && is_one_of(next, kWhitespace)) continue;
    // No name contains `<`, a double quote or a line break. It may end at other punctuation, but
    // never within a word, nor at a dot or dash, which join words.
    const bool must_end = is_one_of(next, "<\"\n");
    const bool may_end = !first_end.empty() && !is_word_character(next) && !is_one_of(next, ".-");
    if (!must_end && !may_end) continue;
    std::string_view rest = text.substr(size);
    const ParseStatus status = match_after_space(rest, ends, word);
    if (status == ParseStatus::kNoMatch && !must_end) continue;
    text = rest;
    return name.empty() ? ParseStatus::kNoMatch : status;
  }
  return ParseStatus::kNoMatch;
}

}  // namespace reprise::chat
