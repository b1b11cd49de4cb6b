#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "server/http/json_text.h"

namespace reprise::server {

// A typed view of one value in a request's JSON, which remembers the path to that value. All
// request parsers are built on it. Null and absent mean the same. An accessor that meets the wrong
// type or range throws kInvalid with the path, as in "messages[2].role: must be a string".
class Field {
 public:
  class Items;

  static constexpr int kMostInt = std::numeric_limits<int>::max();

  // `body` must outlive this Field and every Field derived from it.
  explicit Field(const Json& body) : value_(&body) {}

  // Whether the value is present and not null.
  explicit operator bool() const;
  const std::string& name() const { return name_; }
  const Json& json() const { return *value_; }

  // These work on an absent value too: its members are absent, and it has no items.
  Field operator[](std::string_view key) const;
  Items items() const;
  // Returns the first of `keys` that is present, for a field that has several names.
  Field first_of(std::initializer_list<std::string_view> keys) const;

  // The accessors without a fallback refuse an absent value.
  const std::string& text() const;
  std::string text_or(const std::string& fallback) const;
  bool flag_or(bool fallback) const;
  std::int64_t wide_integer() const;
  int integer(int least, int most = kMostInt) const;
  float number(float least, float most) const;
  const Json& object() const;

  // Throws kInvalid, with this field's path and `problem` as the message.
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  Field(const Json& value, std::string name);

  const Json* value_;
  std::string name_;  // empty for the body
};

// The items of an array. Each Field is made on demand, since its path takes more memory than a
// small value does.
class Field::Items {
 public:
  struct Iterator {
    const Items* items;
    std::size_t index;

    Field operator*() const { return (*items)[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  explicit Items(Field array) : array_(std::move(array)) {}

  std::size_t size() const;
  bool empty() const { return size() == 0; }
  Field operator[](std::size_t index) const;
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 private:
  Field array_;
};

}  // namespace reprise::server
