#include "chat/format/markup.h"

#include <algorithm>

#include "chat/format/pattern.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// The bytes in the word that starts `text`. All characters outside ASCII count as letters.
std::size_t word_size(std::string_view text) {
  const auto is_letter = [](char c) {
    return is_word_character(c) || static_cast<unsigned char>(c) >= 0x80U;
  };
  return std::ranges::find_if_not(text, is_letter) - text.begin();
}

// The bytes in the tag that starts `text`, or 0 if it does not start with a tag.
std::size_t tag_size(std::string_view text) {
  if (text.starts_with('<')) {
    const std::size_t end = text.find_first_of("<>\n", 1);
    return end != text.npos && text[end] == '>' ? end + 1 : 0;
  }
  const std::size_t end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/ ", 1);
  return text.starts_with('[') && end != text.npos && end > 2 && text[end] == ']' ? end + 1 : 0;
}

// The bytes in the unit that starts `text`. Some families have few special tokens, and form a tag
// from a word between two of them, so `<|open|>think<|sep|>` is one unit. The word "assistant" is
// an exception, since a generation header may end right after it.
std::size_t unit_size(std::string_view text) {
  const std::size_t tag = tag_size(text);
  if (tag == 0) return std::max<std::size_t>(1, word_size(text));
  const std::size_t word = word_size(text.substr(tag));
  const std::string_view after = text.substr(tag + word);
  const bool is_named = text.starts_with("<|") && word > 0 && after.starts_with("<|") &&
                        text.substr(tag, word) != "assistant";
  return is_named ? tag + word + tag_size(after) : tag;
}

}  // namespace

Markup::Markup(std::string_view text) {
  for (std::string_view unit = trim_start(text); !unit.empty(); unit = trim_start(text)) {
    const std::size_t size = text.size() - unit.size() + unit_size(unit);
    units_.emplace_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  space_ = text;
}

std::string_view Markup::operator[](std::size_t i) const {
  return trim_start(units_.at(i));
}

bool Markup::is_tag(std::size_t i) const {
  return tag_size((*this)[i]) > 0;
}

std::string Markup::text() const {
  std::string text;
  for (const std::string& unit : units_) text += unit;
  return text + space_;
}

std::string Markup::trimmed() const {
  return std::string(trim(text()));
}

Markup Markup::first(std::size_t count) const {
  Markup part = *this;
  if (count >= size()) return part;
  part.units_.resize(count);
  part.space_.clear();
  return part;
}

Markup Markup::from(std::size_t start) const {
  Markup part = *this;
  part.units_.erase(part.units_.begin(), part.units_.begin() + std::min(start, size()));
  return part;
}

std::size_t Markup::common_start(const Markup& other) const {
  std::size_t count = 0;
  while (count < std::min(size(), other.size()) && (*this)[count] == other[count]) ++count;
  return count;
}

std::size_t Markup::common_end(const Markup& other) const {
  std::size_t count = 0;
  while (count < std::min(size(), other.size()) &&
         (*this)[size() - count - 1] == other[other.size() - count - 1]) {
    ++count;
  }
  return count;
}

std::size_t Markup::find(const Markup& part) const {
  const auto found = std::ranges::search(units_, part.units_, {}, trim_start, trim_start);
  return found.begin() - units_.begin();
}

}  // namespace reprise::chat
