#include "chat/parse/raw_value.h"

#include <optional>
#include <utility>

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

}  // namespace

Read RawValueReader::read(std::string_view& text, std::string& json) {
  const Found end = find_first(text, format_->value_ends);
  std::string_view more = text.substr(0, end.at);
  if (!more.empty() && !std::exchange(begun_, true) && more.starts_with(format_->value_lead)) {
    more.remove_prefix(format_->value_lead.size());
  }
  value_ += more;
  text.remove_prefix(end.at + end.tag.size());
  const bool ended = !end.tag.empty();

  if (!streams_ && !must_be_string()) {
    if (!ended) return Read::kMore;
    const std::optional<std::string> literal = literal_to_json(value_);
    if (literal && (type_of(*literal) & types_ & ~kString) != 0) {
      json += *literal;
      return Read::kDone;
    }
  }
  if (!std::exchange(streams_, true)) json += '"';
  append_escaped(json, std::exchange(value_, {}));
  if (ended) json += '"';
  return ended ? Read::kDone : Read::kMore;
}

bool RawValueReader::must_be_string() const {
  if (types_ == kString) return true;
  const std::string_view start = trim_start(value_);
  return (types_ & kString) != 0 && start.size() > kLongestScalar &&
         (type_of(start) & types_ & (kArray | kObject)) == 0;
}

}  // namespace reprise::chat
