#include "chat/parse/raw_value.h"

#include <optional>
#include <utility>

#include "chat/parse/literal.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kLongestScalar = 64;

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

Read take_exactly(std::string_view& text, std::string_view wanted) {
  if (!text.starts_with(wanted)) return wanted.starts_with(text) ? Read::kMore : Read::kBroken;
  text.remove_prefix(wanted.size());
  return Read::kDone;
}

}  // namespace

Read RawValueReader::read(std::string_view& text, std::string& json) {
  if (!begun_ && !begin(text)) return Read::kMore;
  Read end = read_end(text);
  for (; end == Read::kBroken; end = read_end(text)) {
    value_ += text.front();
    text.remove_prefix(1);
  }
  const bool ended = end == Read::kDone;

  if (!streams_ && !must_be_string()) {
    if (!ended) return Read::kMore;
    if (const std::string other = as_other_type(); !other.empty()) {
      json += other;
      return Read::kDone;
    }
  }
  if (!std::exchange(streams_, true)) json += '"';
  append_escaped(json, std::exchange(value_, {}));
  if (ended) json += '"';
  return end;
}

bool RawValueReader::begin(std::string_view& text) {
  std::string_view rest = text;
  if (take_exactly(rest, format_->padding) == Read::kMore) return false;
  const Read wrap = take_exactly(rest, format_->wrap_open);
  if (wrap == Read::kMore) return false;
  wrapped_ = wrap == Read::kDone;
  text = rest;
  return begun_ = true;
}

// A value may have the end tag in it, so that counts only before what can follow a value.
Read RawValueReader::read_end(std::string_view& text) const {
  std::string_view rest = text;
  Read read = wrapped_ ? take_exactly(rest, format_->wrap_close) : Read::kDone;
  if (read == Read::kDone && take_exactly(rest, format_->padding) == Read::kMore) return Read::kMore;
  if (read == Read::kDone) read = match(rest, format_->value_end);
  if (read == Read::kDone && format_->values == Values::kRaw) {
    std::string_view next = rest;
    read = skip(next, format_->after_arguments);
    if (read == Read::kBroken) read = skip(next, format_->between_arguments + format_->before_key);
  }
  if (read == Read::kDone) text = rest;
  return read;
}

bool RawValueReader::must_be_string() const {
  if (types_ == kString) return true;
  const std::string_view start = trim_start(std::string_view(value_).substr(0, kLongestRun));
  return (types_ & kString) != 0 && start.size() > kLongestScalar &&
         (type_of(start) & types_ & (kArray | kObject)) == 0;
}

// Empty if the value is a string.
std::string RawValueReader::as_other_type() const {
  if (value_.empty() && format_->values == Values::kNested && (types_ & kString) == 0) {
    return (types_ & kArray) != 0 ? "[]" : (types_ & kObject) != 0 ? "{}" : "null";
  }
  const std::optional<std::string> literal = literal_to_json(value_);
  return literal && (type_of(*literal) & types_ & ~kString) != 0 ? *literal : "";
}

}  // namespace reprise::chat
