#include "chat/parse/argument_parser.h"

#include <algorithm>
#include <utility>

#include "chat/format/json_string.h"
#include "chat/parse/parse_name.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// A value with more bytes of JSON is not compared with constants, so it need not be kept.
constexpr std::size_t kLongestConstant = 256;

// Whether `json` may be a value of `shape`. Only `enum` and `const` are checked.
bool may_have(const ValueShape& shape, const std::string& json) {
  const auto matches = [&](const Constant& constant) {
    return json == (constant.type == kString ? json_quoted(constant.text) : constant.text);
  };
  return std::ranges::any_of(shape, [&](const Form* form) {
    return form->constants.empty() || std::ranges::any_of(form->constants, matches);
  });
}

}  // namespace

ArgumentParser::ArgumentParser(const ToolFormat& format, const ValueShape& objects)
    : format_(&format), containers_{{.shape = objects, .closer = '}'}} {}

ParseStatus ArgumentParser::parse(std::string_view& text, std::string& json) {
  ParseStatus status = ParseStatus::kDone;
  while (status == ParseStatus::kDone && !containers_.empty()) {
    status = state_ == ArgumentState::kKey          ? parse_key(text, json)
             : state_ == ArgumentState::kValueStart ? start_value(text)
                                                    : parse_value(text, json);
  }
  return status;
}

// Parses what can follow a value: the end of the innermost container, or else the next key.
ParseStatus ArgumentParser::parse_key(std::string_view& text, std::string& json) {
  std::string_view rest = text = trim_start(text);
  if (match_after_space(rest, format_->between_arguments) == ParseStatus::kNeedMore)
    return ParseStatus::kNeedMore;
  ParseStatus status =
      containers_.size() == 1 ? parse_end(rest) : match_after_space(rest, format_->value_end);
  if (status == ParseStatus::kDone) {
    text = rest;
    json += containers_.back().closer == 0 ? "{}" : std::string(1, containers_.back().closer);
    containers_.pop_back();
  }
  if (status != ParseStatus::kNoMatch) return status;

  status = match_after_space(rest, format_->before_key);
  const std::string_view start = rest;
  std::string_view key;
  if (status == ParseStatus::kDone) status = parse_key_name(rest, key);
  if (status != ParseStatus::kDone) return status;
  text = rest;
  add_key(key, json);
  // The format states whether the value is a string. That is believed if the schema allows it.
  if (!format_->after_string_key.empty()) {
    const bool is_string =
        occurs(start.substr(0, start.size() - rest.size()), format_->after_string_key);
    const Types stated_types = types_ & (is_string ? kString : ~kString);
    if (stated_types != 0) types_ = stated_types;
  }
  state_ = ArgumentState::kValueStart;
  return ParseStatus::kDone;
}

// Parses the end of the arguments, and returns kNoMatch if a key comes instead.
//
// After an unquoted string, the grammar cannot refuse wrong markup, since that might be part of the
// string. It corrects the markup afterwards (see members_grammar.cpp), and this function accepts
// both corrections. If the model starts a key when none is left, the end follows at once. If the
// model ends the arguments while a required key is missing, another key follows the end.
ParseStatus ArgumentParser::parse_end(std::string_view& text) const {
  if (format_->values != ValueSyntax::kRaw)
    return match_after_space(text, format_->after_arguments);
  std::string_view rest = text;
  ParseStatus status = match_after_space(rest, format_->after_arguments);
  if (status == ParseStatus::kNoMatch) {
    status = match_after_space(rest, format_->before_key);
    if (status == ParseStatus::kDone) status = match_after_space(rest, format_->after_arguments);
  } else if (status == ParseStatus::kDone && lacks_required_key()) {
    if (match_after_space(rest, format_->between_arguments) == ParseStatus::kNeedMore)
      return ParseStatus::kNeedMore;
    std::string_view key = rest;
    const ParseStatus next_key = match_after_space(key, format_->before_key);
    if (next_key == ParseStatus::kNeedMore) return ParseStatus::kNeedMore;
    if (next_key == ParseStatus::kDone) {
      text = rest;
      return ParseStatus::kNoMatch;
    }
  }
  if (status == ParseStatus::kDone) text = rest;
  return status;
}

// Parses a key and the format's `after_key`. A key that the schema names may contain characters
// that would end any other key, such as `<`, so those keys are tried first.
ParseStatus ArgumentParser::parse_key_name(std::string_view& text, std::string_view& key) const {
  const std::string ends = "<\"\n" + std::string(trim(format_->after_key).substr(0, 1));
  const std::string_view start = trim_start(text);
  for (const Form* form : containers_.back().shape) {
    for (const Property& property : form->properties) {
      const std::string& name = property.name;
      if (name.find_first_of(ends) == name.npos) continue;
      if (name.starts_with(start)) return ParseStatus::kNeedMore;
      if (!start.starts_with(name)) continue;
      std::string_view rest = start.substr(name.size());
      const ParseStatus status = match_after_space(rest, format_->after_key);
      if (status == ParseStatus::kNoMatch) continue;
      text = rest;
      key = name;
      return status;
    }
  }
  return parse_name(text, {&format_->after_key, 1}, key);
}

// Appends the JSON that precedes the value of `key`, and looks up the value's shape. A nested
// container is opened only here, because its first key shows whether it is an array.
void ArgumentParser::add_key(std::string_view key, std::string& json) {
  key_ = *seen_keys_.emplace(key).first;
  value_json_.clear();
  Container& container = containers_.back();
  if (container.closer == 0) {
    const bool is_array = key == format_->item && (types_of(container.shape) & kArray) != 0;
    container.closer = is_array ? ']' : '}';
    json += is_array ? '[' : '{';
  }
  if (container.size > 0) json += ',';
  if (container.closer == ']') {
    shape_ = item_of(container.shape, container.size);
  } else {
    json += json_quoted(key) + ':';
    shape_ = value_of(container.shape, key);
  }
  ++container.size;
  if (shape_.empty()) shape_ = any_value();
  types_ = types_of(shape_);
}

// If the container is a union of objects, this drops those whose constants contradict the value
// just parsed. A member such as "kind": "move" thus decides the types of later values.
void ArgumentParser::narrow_by_value() {
  Container& container = containers_.back();
  if (container.shape.size() < 2 || container.closer != '}' ||
      value_json_.size() > kLongestConstant)
    return;
  ValueShape left = container.shape;
  std::erase_if(left,
                [&](const Form* form) { return !may_have(value_of({form}, key_), value_json_); });
  if (!left.empty()) container.shape = std::move(left);
}

// Whether each object that the arguments may be still lacks one of its required keys.
bool ArgumentParser::lacks_required_key() const {
  const auto is_missing = [this](const Property& property) {
    return property.is_required && !seen_keys_.contains(property.name);
  };
  return std::ranges::all_of(containers_.front().shape, [&](const Form* form) {
    return std::ranges::any_of(form->properties, is_missing);
  });
}

// Decides how to parse the value that starts `text`, without consuming any of it.
ParseStatus ArgumentParser::start_value(std::string_view text) {
  if (format_->values == ValueSyntax::kNested) {
    // A value that starts with a key is a container. `value_end` is tried first, because it may
    // start as a key does: `</a>` and `<a>`.
    std::string_view rest = text;
    const ParseStatus end = match(rest, format_->value_end);
    const ParseStatus key =
        end == ParseStatus::kNoMatch ? match(rest, format_->before_key) : ParseStatus::kNoMatch;
    if (end == ParseStatus::kNeedMore || key == ParseStatus::kNeedMore)
      return ParseStatus::kNeedMore;
    if (key == ParseStatus::kDone) {
      if (containers_.size() == kDeepestValue) return ParseStatus::kNoMatch;
      containers_.push_back({.shape = shape_});
      state_ = ArgumentState::kKey;
      return ParseStatus::kDone;
    }
  }
  literal_ = LiteralParser(format_->quote);
  if (format_->values != ValueSyntax::kLiteral) raw_.emplace(*format_, types_);
  state_ = ArgumentState::kValue;
  return ParseStatus::kDone;
}

ParseStatus ArgumentParser::parse_value(std::string_view& text, std::string& json) {
  const std::size_t before = json.size();
  const ParseStatus status = raw_ ? raw_->parse(text, json) : literal_.parse(text, json);
  if (value_json_.size() <= kLongestConstant) value_json_ += std::string_view(json).substr(before);
  if (status != ParseStatus::kDone) return status;
  narrow_by_value();
  state_ = ArgumentState::kKey;
  return status;
}

}  // namespace reprise::chat
