#include "chat/parse/argument_reader.h"

#include <algorithm>
#include <utility>

#include "chat/parse/name.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// A value that is longer is not compared with constants.
constexpr std::size_t kLongestConstant = 256;

// False only if `shape` lists its values, and this JSON is none of them.
bool may_have(const Shape& shape, const std::string& json) {
  const auto is_it = [&](const Constant& constant) {
    if (constant.type != kString) return constant.text == json;
    std::string quoted = "\"";
    append_escaped(quoted, constant.text);
    return quoted + '"' == json;
  };
  return std::ranges::any_of(shape, [&](const Form* form) {
    return form->constants.empty() || std::ranges::any_of(form->constants, is_it);
  });
}

}  // namespace

ArgumentReader::ArgumentReader(const ToolFormat& format, const Shape& objects)
    : format_(&format), open_{{.shape = objects, .closer = '}'}} {}

Read ArgumentReader::read(std::string_view& text, std::string& json) {
  Read read = Read::kDone;
  while (read == Read::kDone && !open_.empty()) {
    read = state_ == State::kKey          ? read_key(text, json)
           : state_ == State::kValueStart ? start_value(text)
                                          : read_value(text, json);
  }
  return read;
}

Read ArgumentReader::read_key(std::string_view& text, std::string& json) {
  std::string_view rest = text = trim_start(text);
  if (skip(rest, format_->between_arguments) == Read::kMore) return Read::kMore;
  Read read = open_.size() == 1 ? read_end(rest) : skip(rest, format_->value_end);
  if (read == Read::kDone) {
    text = rest;
    json += open_.back().closer == 0 ? "{}" : std::string(1, open_.back().closer);
    open_.pop_back();
  }
  if (read != Read::kBroken) return read;

  read = skip(rest, format_->before_key);
  const std::string_view start = rest;
  std::string_view key;
  if (read == Read::kDone) read = read_key_name(rest, key);
  if (read != Read::kDone) return read;
  text = rest;
  add_key(key, json);
  if (!format_->after_string_key.empty()) {
    const bool is_string =
        occurs(start.substr(0, start.size() - rest.size()), format_->after_string_key);
    const Types said = types_ & (is_string ? kString : ~kString);
    if (said != 0) types_ = said;
  }
  state_ = State::kValueStart;
  return Read::kDone;
}

// The grammar cannot refuse markup after an unquoted string, of which it might be a part. So it
// follows an end that is too early with another key, and a key too many with the end.
Read ArgumentReader::read_end(std::string_view& text) const {
  if (format_->values != Values::kRaw) return skip(text, format_->after_arguments);
  std::string_view rest = text;
  Read read = skip(rest, format_->after_arguments);
  if (read == Read::kBroken) {
    read = skip(rest, format_->before_key);
    if (read == Read::kDone) read = skip(rest, format_->after_arguments);
  } else if (read == Read::kDone && lacks_required_key()) {
    if (skip(rest, format_->between_arguments) == Read::kMore) return Read::kMore;
    std::string_view key = rest;
    const Read goes_on = skip(key, format_->before_key);
    if (goes_on == Read::kMore) return Read::kMore;
    if (goes_on == Read::kDone) {
      text = rest;
      return Read::kBroken;
    }
  }
  if (read == Read::kDone) text = rest;
  return read;
}

// A key that the schema names may hold characters that would end any other key.
Read ArgumentReader::read_key_name(std::string_view& text, std::string_view& key) const {
  const std::string ends = "<\"\n" + std::string(trim(format_->after_key).substr(0, 1));
  const std::string_view start = trim_start(text);
  for (const Form* form : open_.back().shape) {
    for (const Property& property : form->properties) {
      const std::string& name = property.name;
      if (name.find_first_of(ends) == name.npos) continue;
      if (name.starts_with(start)) return Read::kMore;
      if (!start.starts_with(name)) continue;
      std::string_view rest = start.substr(name.size());
      const Read read = skip(rest, format_->after_key);
      if (read == Read::kBroken) continue;
      text = rest;
      key = name;
      return read;
    }
  }
  return read_name(text, {&format_->after_key, 1}, key);
}

void ArgumentReader::add_key(std::string_view key, std::string& json) {
  key_ = *written_.emplace(key).first;
  start_.clear();
  Container& container = open_.back();
  if (container.closer == 0) {
    const bool is_array = key == format_->item && (types_of(container.shape) & kArray) != 0;
    container.closer = is_array ? ']' : '}';
    json += is_array ? '[' : '{';
  }
  if (container.size > 0) json += ',';
  if (container.closer == ']') {
    shape_ = item_of(container.shape, container.size);
  } else {
    json += '"';
    append_escaped(json, key);
    json += "\":";
    shape_ = value_of(container.shape, key);
  }
  ++container.size;
  if (shape_.empty()) shape_ = any_value();
  types_ = types_of(shape_);
}

// In a union, a constant tells which object is meant, and so the types of its later values.
void ArgumentReader::narrow_by_value() {
  Container& container = open_.back();
  if (container.shape.size() < 2 || container.closer != '}' || start_.size() > kLongestConstant)
    return;
  Shape left = container.shape;
  std::erase_if(left, [&](const Form* form) { return !may_have(value_of({form}, key_), start_); });
  if (!left.empty()) container.shape = std::move(left);
}

bool ArgumentReader::lacks_required_key() const {
  const auto is_missing = [this](const Property& property) {
    return property.is_required && !written_.contains(property.name);
  };
  return std::ranges::all_of(open_.front().shape, [&](const Form* form) {
    return std::ranges::any_of(form->properties, is_missing);
  });
}

Read ArgumentReader::start_value(std::string_view text) {
  if (format_->values == Values::kNested) {
    // A value's end may start as a key does.
    std::string_view rest = text;
    const Read end = match(rest, format_->value_end);
    const Read key = end == Read::kBroken ? match(rest, format_->before_key) : Read::kBroken;
    if (end == Read::kMore || key == Read::kMore) return Read::kMore;
    if (key == Read::kDone) {
      if (open_.size() == kDeepestValue) return Read::kBroken;
      open_.push_back({.shape = shape_});
      state_ = State::kKey;
      return Read::kDone;
    }
  }
  literal_ = LiteralReader(format_->quote);
  if (format_->values != Values::kLiteral) raw_.emplace(*format_, types_);
  state_ = State::kValue;
  return Read::kDone;
}

Read ArgumentReader::read_value(std::string_view& text, std::string& json) {
  const std::size_t before = json.size();
  const Read read = raw_ ? raw_->read(text, json) : literal_.read(text, json);
  if (start_.size() <= kLongestConstant) start_ += std::string_view(json).substr(before);
  if (read != Read::kDone) return read;
  narrow_by_value();
  state_ = State::kKey;
  return read;
}

}  // namespace reprise::chat
