// Matches a model's output against the markup of its reply format.
//
// A pattern is markup as the template renders it, with wildcard bytes for the parts that vary.
// Matching is lenient about white space, because models are: the text may have any amount or none
// where the pattern has some, beside a tag, and between punctuation. So the pattern `{"name": "`
// also matches `{ "name":"`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::chat {

using Patterns = std::vector<std::string>;  // alternatives, of which any one may match

// The wildcards.
inline constexpr char kAnyWord = '\x01';   // an id, an index or a type
inline constexpr char kAnyText = '\x02';   // text up to a tag, a quote or the line's end
inline constexpr char kSameName = '\x03';  // the call's name or the argument's key, once more

// The most bytes that one wildcard, or one run of white space, may match. Text that might be markup
// is matched again as more of it arrives, so this limit keeps the time linear.
inline constexpr std::size_t kLongestRun = 256;

// The result of matching or parsing a text that may still grow, as a streamed reply does. Against
// the pattern `<think>`, "<thi" gives kNeedMore, "<think>a" gives kDone and "<b>" gives kNoMatch.
enum class ParseStatus : std::uint8_t { kNeedMore, kDone, kNoMatch };

// Whether `c` is an ASCII letter, a digit or an underscore.
bool is_word_character(char c);
// Whether the text may have white space between two characters that are adjacent in a pattern.
bool allows_space_between(char first, char second);

// Matches `pattern` at the very start of `text`. On kDone it removes the match from `text`, and
// otherwise it leaves `text` unchanged. White space at the pattern's ends is ignored. If `word`
// points to an empty view, it receives the text that the first kAnyWord matched.
ParseStatus match(std::string_view& text, std::string_view pattern,
                  std::string_view* word = nullptr);
// Tries `patterns` in order, and returns the first result that is not kNoMatch. So an earlier
// pattern that needs more text takes precedence over a later one that already matches.
ParseStatus match(std::string_view& text, std::span<const std::string> patterns,
                  std::string_view* word = nullptr);

// Like match(), but these first pass over white space. A blank pattern matches at once, and removes
// nothing.
ParseStatus match_after_space(std::string_view& text, std::string_view pattern,
                              std::string_view* word = nullptr);
ParseStatus match_after_space(std::string_view& text, std::span<const std::string> patterns,
                              std::string_view* word = nullptr);

// Whether `pattern` matches anywhere in `text`, which is complete.
bool occurs(std::string_view text, std::string_view pattern);

// Returns `pattern` with `name` in place of each kSameName.
std::string with_name(std::string_view pattern, std::string_view name);
// Returns a text that matches `pattern`: kAnyWord becomes `word`, kSameName becomes `name`, and
// kAnyText becomes nothing.
std::string fill_wildcards(std::string_view pattern, std::string_view word, std::string_view name);

}  // namespace reprise::chat
