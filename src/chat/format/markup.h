#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::chat {

// A piece of a template's output as a row of units: tags, words and single marks. Comparing two
// never cuts a unit, and ignores the white space between them.
class Markup {
 public:
  Markup() = default;
  explicit Markup(std::string_view text);

  std::size_t size() const { return units_.size(); }
  bool empty() const { return units_.empty(); }
  // Without the white space before it.
  std::string_view operator[](std::size_t i) const;
  // <like this>, or [LIKE_THIS].
  bool is_tag(std::size_t i) const;

  // The text, which has the white space at its ends too.
  std::string text() const;
  std::string trimmed() const;

  Markup first(std::size_t count) const;
  Markup from(std::size_t start) const;
  Markup last(std::size_t count) const { return from(size() - count); }
  Markup without_last(std::size_t count) const { return first(size() - count); }

  // Counts of units.
  std::size_t common_start(const Markup& other) const;
  std::size_t common_end(const Markup& other) const;
  bool starts_with(const Markup& other) const { return common_start(other) == other.size(); }
  // Where `part` first is, or else size().
  std::size_t find(const Markup& part) const;

 private:
  std::vector<std::string> units_;  // each with the white space before it
  std::string space_;               // after the last
};

}  // namespace reprise::chat
