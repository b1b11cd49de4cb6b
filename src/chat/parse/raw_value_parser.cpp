#include "chat/parse/raw_value_parser.h"

#include <optional>
#include <utility>

#include "chat/format/json_string.h"
#include "chat/parse/literal_parser.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// A longer value is taken to be no number, boolean or null, so that a string can start to stream.
constexpr std::size_t kLongestScalar = 64;

// The type of a JSON value, judged by its first character. `json` must not be empty.
Types type_of(std::string_view json) {
  switch (json.front()) {
    case '"':
      return kString;
    case '[':
      return kArray;
    case '{':
      return kObject;
    case 'n':
      return kNull;
    case 't':
    case 'f':
      return kBoolean;
    default:
      return kNumber;
  }
}

// Like match(), but byte for byte.
ParseStatus take_exactly(std::string_view& text, std::string_view wanted) {
  if (!text.starts_with(wanted))
    return wanted.starts_with(text) ? ParseStatus::kNeedMore : ParseStatus::kNoMatch;
  text.remove_prefix(wanted.size());
  return ParseStatus::kDone;
}

}  // namespace

ParseStatus RawValueParser::parse(std::string_view& text, std::string& json) {
  if (!begun_ && !begin(text)) return ParseStatus::kNeedMore;
  ParseStatus end = parse_end(text);
  for (; end == ParseStatus::kNoMatch; end = parse_end(text)) {
    value_ += text.front();
    text.remove_prefix(1);
  }
  const bool ended = end == ParseStatus::kDone;

  if (!is_streaming_ && !must_be_string()) {
    if (!ended) return ParseStatus::kNeedMore;
    if (const std::string other = as_other_type(); !other.empty()) {
      json += other;
      return ParseStatus::kDone;
    }
  }
  if (!std::exchange(is_streaming_, true)) json += '"';
  append_escaped(json, std::exchange(value_, {}));
  if (ended) json += '"';
  return end;
}

// Consumes the padding and the wrapper's start, if present. Returns false if it needs more text.
bool RawValueParser::begin(std::string_view& text) {
  std::string_view rest = text;
  if (take_exactly(rest, format_->padding) == ParseStatus::kNeedMore) return false;
  const ParseStatus wrap = take_exactly(rest, format_->wrap_open);
  if (wrap == ParseStatus::kNeedMore) return false;
  wrapped_ = wrap == ParseStatus::kDone;
  text = rest;
  return begun_ = true;
}

// Consumes the value's end if `text` starts with it. A string may itself contain `</parameter>`, so
// with kRaw that tag counts only if another key or the end of the arguments follows.
ParseStatus RawValueParser::parse_end(std::string_view& text) const {
  std::string_view rest = text;
  ParseStatus status = wrapped_ ? take_exactly(rest, format_->wrap_close) : ParseStatus::kDone;
  if (status == ParseStatus::kDone &&
      take_exactly(rest, format_->padding) == ParseStatus::kNeedMore)
    return ParseStatus::kNeedMore;
  if (status == ParseStatus::kDone) status = match(rest, format_->value_end);
  if (status == ParseStatus::kDone && format_->values == ValueSyntax::kRaw) {
    std::string_view next = rest;
    status = match_after_space(next, format_->after_arguments);
    if (status == ParseStatus::kNoMatch)
      status = match_after_space(next, format_->between_arguments + format_->before_key);
  }
  if (status == ParseStatus::kDone) text = rest;
  return status;
}

// Whether the value is a string whatever text comes next.
bool RawValueParser::must_be_string() const {
  if (types_ == kString) return true;
  const std::string_view start = trim_start(std::string_view(value_).substr(0, kLongestRun));
  return (types_ & kString) != 0 && start.size() > kLongestScalar &&
         (type_of(start) & types_ & (kArray | kObject)) == 0;
}

// The finished value as JSON, if it spells an allowed type other than string. Otherwise "".
std::string RawValueParser::as_other_type() const {
  if (value_.empty() && format_->values == ValueSyntax::kNested && (types_ & kString) == 0) {
    return (types_ & kArray) != 0 ? "[]" : (types_ & kObject) != 0 ? "{}" : "null";
  }
  const std::optional<std::string> literal = literal_to_json(value_);
  return literal && (type_of(*literal) & types_ & ~kString) != 0 ? *literal : "";
}

}  // namespace reprise::chat
