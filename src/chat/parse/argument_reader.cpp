#include "chat/parse/argument_reader.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "chat/parse/name.h"
#include "chat/schema.h"
#include "chat/text.h"

namespace reprise::chat {

ArgumentReader::ArgumentReader(const ToolFormat& format, const Json& parameters)
    : format_(&format), root_(&parameters), open_{{.schemas = {&parameters}, .closer = '}'}} {
  if (format.values != Values::kRaw) return;
  for (const Json& name : keyword(parameters, "required")) {
    if (name.is_string()) missing_.insert(name.get_ref<const std::string&>());
  }
}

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
  if (read == Read::kDone) read = read_name(rest, {&format_->after_key, 1}, key);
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
  } else if (read == Read::kDone && !missing_.empty()) {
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

void ArgumentReader::add_key(std::string_view key, std::string& json) {
  missing_.erase(key);
  Container& container = open_.back();
  if (container.closer == 0) {
    const bool is_array = key == format_->item && (types_in(container.schemas) & kArray) != 0;
    container.closer = is_array ? ']' : '}';
    json += is_array ? '[' : '{';
  }
  if (!std::exchange(container.empty, false)) json += ',';
  const bool in_array = container.closer == ']';
  if (!in_array) {
    json += '"';
    append_escaped(json, key);
    json += "\":";
  }

  schemas_.clear();
  for (const Json* schema : container.schemas) {
    for (const Json* one : alternatives(*schema, *root_)) {
      const Json& named = keyword(keyword(*one, "properties"), std::string(key).c_str());
      const Json& inner = in_array            ? keyword(*one, "items")
                          : named.is_object() ? named
                                              : keyword(*one, "additionalProperties");
      if (inner.is_object() && std::ranges::count(schemas_, &inner) == 0)
        schemas_.push_back(&inner);
    }
  }
  types_ = types_in(schemas_);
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
      open_.push_back({.schemas = schemas_});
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
  const Read read = raw_ ? raw_->read(text, json) : literal_.read(text, json);
  if (read == Read::kDone) state_ = State::kKey;
  return read;
}

Types ArgumentReader::types_in(const Schemas& schemas) const {
  Types types = schemas.empty() ? kAnyType : 0;
  for (const Json* schema : schemas) types |= types_of(*schema, *root_);
  return types;
}

}  // namespace reprise::chat
