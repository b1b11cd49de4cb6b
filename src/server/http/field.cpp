#include "server/http/field.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <format>
#include <utility>

#include "base/error.h"

namespace reprise::server {
namespace {

const Json& absent() {
  static const Json null;
  return null;
}

}  // namespace

Field::Field(const Json& value, std::string name) : value_(&value), name_(std::move(name)) {}

Field::operator bool() const {
  return !value_->is_null();
}

Field Field::operator[](std::string_view key) const {
  const bool present = *this && object().contains(key);
  return {present ? value_->at(key) : absent(),
          name_.empty() ? std::string(key) : (name_ + '.').append(key)};
}

Field::Items Field::items() const {
  if (*this && !value_->is_array()) refuse("must be an array");
  return Items(*this);
}

std::size_t Field::Items::size() const {
  return array_.json().size();
}

Field Field::Items::operator[](std::size_t index) const {
  return {array_.json().at(index), array_.name() + '[' + std::to_string(index) + ']'};
}

Field Field::first_of(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (Field field = (*this)[key]) return field;
  }
  return (*this)[*keys.begin()];
}

const std::string& Field::text() const {
  if (!value_->is_string()) refuse(*this ? "must be a string" : "is required");
  return value_->get_ref<const std::string&>();
}

std::string Field::text_or(const std::string& fallback) const {
  return *this ? text() : fallback;
}

bool Field::flag_or(bool fallback) const {
  if (*this && !value_->is_boolean()) refuse("must be true or false");
  return *this ? value_->get<bool>() : fallback;
}

std::int64_t Field::wide_integer() const {
  if (!value_->is_number_integer()) return integer(-kMostInt);
  return value_->get<std::int64_t>();
}

int Field::integer(int least, int most) const {
  // Accept a whole number such as 40.0, since some languages serialise every number that way.
  const double number = value_->is_number() ? value_->get<double>() : std::nan("");
  if (number != std::floor(number) || number < least || number > most) {
    refuse(std::format("must be an integer from {} to {}", least, most));
  }
  return static_cast<int>(number);
}

float Field::number(float least, float most) const {
  if (!value_->is_number() || value_->get<double>() < least || value_->get<double>() > most) {
    refuse(std::format("must be a number from {} to {}", least, most));
  }
  return value_->get<float>();
}

const Json& Field::object() const {
  if (!value_->is_object()) refuse(*this ? "must be an object" : "is required");
  return *value_;
}

void Field::refuse(const std::string& problem) const {
  throw Error::invalid(name_.empty() ? "body" : name_, problem);
}

}  // namespace reprise::server
