// A pattern is markup as a template writes it, with wildcards for what varies. A model may put
// white space where the pattern has some, beside a tag, and between punctuation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::chat {

using Patterns = std::vector<std::string>;  // any one of them

// The wildcards.
inline constexpr char kAnyWord = '\x01';   // an id, an index or a type
inline constexpr char kAnyText = '\x02';   // text up to a tag, a quote or the line's end
inline constexpr char kSameName = '\x03';  // the call's name or the argument's key, once more

// The most that a wildcard, or a run of white space, takes. It keeps matching linear.
inline constexpr std::size_t kLongestRun = 256;

// How far a reader got with the text so far.
enum class ParseStatus : std::uint8_t { kNeedMore, kDone, kNoMatch };

bool is_word_character(char c);
// Whether white space may stand between two characters of a pattern that has none there.
bool allows_space_between(char first, char second);

// Takes `pattern` from the very start of `text`, or else leaves that whole. White space at the
// pattern's ends is ignored. `word` gets what its first kAnyWord stood for.
ParseStatus match(std::string_view& text, std::string_view pattern,
                  std::string_view* word = nullptr);
// The same for the first that fits. One that may yet fit hides those after it.
ParseStatus match(std::string_view& text, std::span<const std::string> patterns,
                  std::string_view* word = nullptr);

// Both again, after any white space.
ParseStatus match_after_space(std::string_view& text, std::string_view pattern,
                              std::string_view* word = nullptr);
ParseStatus match_after_space(std::string_view& text, std::span<const std::string> patterns,
                              std::string_view* word = nullptr);

// Whether `pattern` is anywhere in a finished text.
bool occurs(std::string_view text, std::string_view pattern);

// `pattern` with a name in place of kSameName.
std::string with_name(std::string_view pattern, std::string_view name);
// A text that fits `pattern`.
std::string fill_wildcards(std::string_view pattern, std::string_view word, std::string_view name);

}  // namespace reprise::chat
