#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::chat {

// A piece of a template's output, split into units: tags, words and single punctuation characters.
// For example, `<tool_call>\n{"name"` has the five units `<tool_call>`, `{`, `"`, `name` and `"`.
//
// derive_format() compares sample replies by units, so that a common prefix never ends inside a
// tag. Comparisons ignore the white space between units. All sizes and indices count units.
class Markup {
 public:
  Markup() = default;
  explicit Markup(std::string_view text);

  std::size_t size() const { return units_.size(); }
  bool empty() const { return units_.empty(); }
  // Unit `i`, without the white space before it.
  std::string_view operator[](std::size_t i) const;
  // Whether unit `i` looks `<like this>` or `[LIKE_THIS]`.
  bool is_tag(std::size_t i) const;

  // The original text, including the white space at its ends.
  std::string text() const;
  std::string trimmed() const;

  // Parts of the markup. first() and from() accept a number beyond the size.
  Markup first(std::size_t count) const;
  Markup from(std::size_t start) const;
  Markup last(std::size_t count) const { return from(size() - count); }
  Markup without_last(std::size_t count) const { return first(size() - count); }

  // How many units the two have in common at their start, or at their end.
  std::size_t common_start(const Markup& other) const;
  std::size_t common_end(const Markup& other) const;
  bool starts_with(const Markup& other) const { return common_start(other) == other.size(); }
  // The index at which `part` first occurs, or size() if it does not occur.
  std::size_t find(const Markup& part) const;

 private:
  std::vector<std::string> units_;  // each with the white space before it
  std::string space_;               // the white space after the last unit
};

}  // namespace reprise::chat
