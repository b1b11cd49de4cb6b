#include "chat/format/pattern.h"

#include <algorithm>

#include "chat/text.h"

namespace reprise::chat {
namespace {

bool is_wildcard(char c) {
  return c == kAnyWord || c == kAnyText || c == kSameName;
}

// How many bytes at the start of `text` the pattern character `kind` matches. `kind` is a wildcard
// or white space.
std::size_t run_size(std::string_view text, char kind) {
  const auto takes = [&](char c) {
    if (kind == kAnyWord) return is_word_character(c) || c == '-';
    return is_wildcard(kind) ? !is_one_of(c, "<>\"\n") : is_one_of(c, kWhitespace);
  };
  text = text.substr(0, kLongestRun);
  return std::ranges::find_if_not(text, takes) - text.begin();
}

template <typename TryPattern>
ParseStatus first_that_fits(std::span<const std::string> patterns, TryPattern try_pattern) {
  for (const std::string& pattern : patterns) {
    if (const ParseStatus status = try_pattern(pattern); status != ParseStatus::kNoMatch)
      return status;
  }
  return ParseStatus::kNoMatch;
}

}  // namespace

bool is_word_character(char c) {
  return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
}

bool allows_space_between(char first, char second) {
  const auto is_loose = [](char punctuation, char other) {
    return is_one_of(punctuation, "{}[],:") && !is_word_character(other) && !is_wildcard(other);
  };
  return first == '>' || second == '<' || is_loose(first, second) || is_loose(second, first);
}

ParseStatus match(std::string_view& text, std::string_view pattern, std::string_view* word) {
  pattern = trim(pattern);
  std::string_view rest = text;
  std::string_view first_word;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char wanted = pattern[i];
    if (i > 0 && allows_space_between(pattern[i - 1], wanted))
      rest.remove_prefix(run_size(rest, ' '));
    if (rest.empty()) return ParseStatus::kNeedMore;
    if (!is_wildcard(wanted) && !is_one_of(wanted, kWhitespace)) {
      if (rest.front() != wanted) return ParseStatus::kNoMatch;
      rest.remove_prefix(1);
      continue;
    }
    const std::size_t size = run_size(rest, wanted);
    // A run that reaches the end of the text may go on in the text that has yet to arrive.
    if (size == rest.size()) return ParseStatus::kNeedMore;
    if (wanted == kAnyWord && size == 0) return ParseStatus::kNoMatch;
    if (wanted == kAnyWord && first_word.empty()) first_word = rest.substr(0, size);
    rest.remove_prefix(size);
  }
  text = rest;
  if (word != nullptr && word->empty()) *word = first_word;
  return ParseStatus::kDone;
}

ParseStatus match(std::string_view& text, std::span<const std::string> patterns,
                  std::string_view* word) {
  return first_that_fits(patterns, [&](std::string_view one) { return match(text, one, word); });
}

ParseStatus match_after_space(std::string_view& text, std::string_view pattern,
                              std::string_view* word) {
  if (trim(pattern).empty()) return ParseStatus::kDone;
  std::string_view rest = text.substr(run_size(text, ' '));
  const ParseStatus status = match(rest, pattern, word);
  if (status == ParseStatus::kDone) text = rest;
  return status;
}

ParseStatus match_after_space(std::string_view& text, std::span<const std::string> patterns,
                              std::string_view* word) {
  return first_that_fits(patterns,
                         [&](std::string_view one) { return match_after_space(text, one, word); });
}

bool occurs(std::string_view text, std::string_view pattern) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (match(text, pattern) == ParseStatus::kDone) return true;
  }
  return false;
}

std::string with_name(std::string_view pattern, std::string_view name) {
  std::string named;
  for (const char& c : pattern) named += c == kSameName ? name : std::string_view(&c, 1);
  return named;
}

std::string fill_wildcards(std::string_view pattern, std::string_view word, std::string_view name) {
  std::string text;
  for (const char c : with_name(pattern, name)) {
    if (c == kAnyWord) text += word;
    if (!is_wildcard(c)) text += c;
  }
  return text;
}

}  // namespace reprise::chat
