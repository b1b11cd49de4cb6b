#include "chat/format/pattern.h"

#include <algorithm>

#include "chat/text.h"

namespace reprise::chat {
namespace {

bool is_wildcard(char c) {
  return c == kAnyWord || c == kAnyText || c == kSameName;
}

// How much of `text` a wildcard or white space takes.
std::size_t run_size(std::string_view text, char kind) {
  const auto takes = [&](char c) {
    if (kind == kAnyWord) return is_word_character(c) || c == '-';
    return is_wildcard(kind) ? !is_one_of(c, "<>\"\n") : is_one_of(c, kWhitespace);
  };
  text = text.substr(0, kLongestRun);
  return std::ranges::find_if_not(text, takes) - text.begin();
}

template <typename Take>
Read first_that_fits(std::span<const std::string> patterns, Take take) {
  for (const std::string& pattern : patterns) {
    if (const Read read = take(pattern); read != Read::kBroken) return read;
  }
  return Read::kBroken;
}

}  // namespace

bool is_word_character(char c) {
  return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
}

bool may_part(char first, char second) {
  const auto is_loose = [](char mark, char other) {
    return is_one_of(mark, "{}[],:") && !is_word_character(other) && !is_wildcard(other);
  };
  return first == '>' || second == '<' || is_loose(first, second) || is_loose(second, first);
}

Read match(std::string_view& text, std::string_view pattern, std::string_view* word) {
  pattern = trim(pattern);
  std::string_view rest = text;
  std::string_view first_word;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char wanted = pattern[i];
    if (i > 0 && may_part(pattern[i - 1], wanted)) rest.remove_prefix(run_size(rest, ' '));
    if (rest.empty()) return Read::kMore;
    if (!is_wildcard(wanted) && !is_one_of(wanted, kWhitespace)) {
      if (rest.front() != wanted) return Read::kBroken;
      rest.remove_prefix(1);
      continue;
    }
    const std::size_t size = run_size(rest, wanted);
    if (size == rest.size()) return Read::kMore;
    if (wanted == kAnyWord && size == 0) return Read::kBroken;
    if (wanted == kAnyWord && first_word.empty()) first_word = rest.substr(0, size);
    rest.remove_prefix(size);
  }
  text = rest;
  if (word != nullptr && word->empty()) *word = first_word;
  return Read::kDone;
}

Read match(std::string_view& text, std::span<const std::string> patterns, std::string_view* word) {
  return first_that_fits(patterns, [&](std::string_view one) { return match(text, one, word); });
}

Read skip(std::string_view& text, std::string_view pattern, std::string_view* word) {
  if (trim(pattern).empty()) return Read::kDone;
  std::string_view rest = text.substr(run_size(text, ' '));
  const Read read = match(rest, pattern, word);
  if (read == Read::kDone) text = rest;
  return read;
}

Read skip(std::string_view& text, std::span<const std::string> patterns, std::string_view* word) {
  return first_that_fits(patterns, [&](std::string_view one) { return skip(text, one, word); });
}

bool occurs(std::string_view text, std::string_view pattern) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (match(text, pattern) == Read::kDone) return true;
  }
  return false;
}

std::string with_name(std::string_view pattern, std::string_view name) {
  std::string named;
  for (const char& c : pattern) named += c == kSameName ? name : std::string_view(&c, 1);
  return named;
}

std::string fill(std::string_view pattern, std::string_view word, std::string_view name) {
  std::string text;
  for (const char c : with_name(pattern, name)) {
    if (c == kAnyWord) text += word;
    if (!is_wildcard(c)) text += c;
  }
  return text;
}

}  // namespace reprise::chat
