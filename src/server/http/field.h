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

// A view of one place in a request's JSON. Null and absent are the same. A read of the wrong type
// or range throws kInvalid with the place's name, as in "messages[2].role: must be a string".
class Field {
 public:
  class Items;

  static constexpr int kMostInt = std::numeric_limits<int>::max();

  // `body` must outlive the field and all that are taken from it.
  explicit Field(const Json& body) : value_(&body) {}

  explicit operator bool() const;
  const std::string& name() const { return name_; }
  const Json& json() const { return *value_; }

  // An absent object has only absent members, and an absent array no items.
  Field operator[](std::string_view key) const;
  Items items() const;
  // The first of `keys` that is present, for fields with several names.
  Field first_of(std::initializer_list<std::string_view> keys) const;

  const std::string& text() const;
  std::string text_or(const std::string& fallback) const;
  bool flag_or(bool fallback) const;
  std::int64_t wide_integer() const;
  int integer(int least, int most = kMostInt) const;
  float number(float least, float most) const;
  const Json& object() const;

  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  Field(const Json& value, std::string name);

  const Json* value_;
  std::string name_;  // empty for the body
};

// An array's items. Each is made when it is asked for, since its name outweighs a small value.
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
