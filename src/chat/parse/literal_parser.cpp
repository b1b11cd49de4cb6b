#include "chat/parse/literal_parser.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <format>
#include <utility>

#include "chat/format/json_string.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// Takes the digits of Python's \xNN, \uNNNN or \UNNNNNNNN, and appends JSON's escape for that
// character. Returns false if they are not hexadecimal, or are beyond Unicode.
bool append_code(std::string& json, std::string_view digits) {
  unsigned code = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, code, 16).ptr != end || code > 0x10FFFF) return false;
  // JSON needs a UTF-16 surrogate pair for such a character.
  if (code > 0xFFFF) {
    json += std::format("\\u{:04x}", 0xD7C0 + (code >> 10U));
    code = 0xDC00 + (code & 0x3FFU);
  }
  json += std::format("\\u{:04x}", code);
  return true;
}

// Converts the escape that starts `text` to JSON. Returns false, and consumes nothing, if the
// escape is still incomplete.
bool parse_escape(std::string_view& text, std::string& json) {
  if (text.size() < 2) return false;
  const char kind = text[1];
  const std::size_t digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
  const std::size_t found = text.substr(2, digits).find_first_not_of("0123456789abcdefABCDEF");
  if (found == std::string_view::npos && text.size() < 2 + digits) return false;

  std::size_t size = 2;
  if (kind == '\'') {
    json += kind;
  } else if (contains("\"\\/bfnrt", {&kind, 1})) {
    json += text.substr(0, 2);
  } else if (digits > 0 && text.size() >= 2 + digits && append_code(json, text.substr(2, digits))) {
    size += digits;
  } else {
    json += "\\\\";  // Python keeps the backslash of an escape that it does not know
    size = 1;
  }
  text.remove_prefix(size);
  return true;
}

// Whether `text` starts with the quote that ends the open string. LFM2.5's template does not escape
// apostrophes, as in 'it's', so an apostrophe ends a string only if one of `,:)]}` follows it.
ParseStatus ends_string(std::string_view text, std::string_view quote) {
  if (!text.starts_with(quote))
    return quote.starts_with(text) ? ParseStatus::kNeedMore : ParseStatus::kNoMatch;
  if (quote != "'") return ParseStatus::kDone;
  const std::string_view next = trim_start(text.substr(1, kLongestRun)).substr(0, 1);
  if (next.empty())
    return text.size() > kLongestRun ? ParseStatus::kNoMatch : ParseStatus::kNeedMore;
  return contains(",:)]}", next) ? ParseStatus::kDone : ParseStatus::kNoMatch;
}

}  // namespace

ParseStatus LiteralParser::parse(std::string_view& text, std::string& json) {
  ParseStatus status = ParseStatus::kDone;
  do {
    status = quote_.empty() ? parse_part(text, json) : parse_string(text, json);
  } while (status == ParseStatus::kDone && !(closers_.empty() && quote_.empty()));
  return status;
}

ParseStatus LiteralParser::parse_part(std::string_view& text, std::string& json) {
  text = trim_start(text);
  if (text.empty() || (text.size() < raw_quote_.size() && raw_quote_.starts_with(text))) {
    return ParseStatus::kNeedMore;
  }
  for (const std::string_view quote : {raw_quote_, std::string_view("\""), std::string_view("'")}) {
    if (quote.empty() || !text.starts_with(quote)) continue;
    begin_value(json);
    json += '"';
    quote_ = quote;
    text.remove_prefix(quote.size());
    return ParseStatus::kDone;
  }
  const char c = text.front();
  if (c == '{' || c == '[' || c == '(') {
    if (closers_.size() == kDeepestValue) return ParseStatus::kNoMatch;
    begin_value(json);
    json += c == '{' ? '{' : '[';
    closers_ += c == '{' ? '}' : ']';
    at_key_ = c == '{';
  } else if (!contains("}]),:", {&c, 1})) {
    return parse_word(text, json);
  } else if (closers_.empty()) {
    return ParseStatus::kNoMatch;
  } else if (c == ',') {
    comma_ = true;
    at_key_ = closers_.back() == '}';
  } else if (c == ':') {
    json += c;
  } else {
    json += closers_.back();
    closers_.pop_back();
    comma_ = at_key_ = false;
  }
  text.remove_prefix(1);
  return ParseStatus::kDone;
}

ParseStatus LiteralParser::parse_string(std::string_view& text, std::string& json) {
  const bool raw = quote_ == raw_quote_;
  for (ParseStatus end = ends_string(text, quote_); end != ParseStatus::kDone;
       end = ends_string(text, quote_)) {
    if (end == ParseStatus::kNeedMore) return end;
    if (!raw && text.front() == '\\') {
      if (!parse_escape(text, json)) return ParseStatus::kNeedMore;
    } else {
      append_escaped(json, text.substr(0, 1));
      text.remove_prefix(1);
    }
  }
  text.remove_prefix(std::exchange(quote_, {}).size());
  json += '"';
  return ParseStatus::kDone;
}

// Parses a key without quotes, a number, or a word such as `true` or `None`.
ParseStatus LiteralParser::parse_word(std::string_view& text, std::string& json) {
  const std::size_t size =
      text.substr(0, kLongestRun).find_first_of(at_key_ ? ":}" : ",}]) \t\r\n");
  if (size == text.npos)
    return text.size() < kLongestRun ? ParseStatus::kNeedMore : ParseStatus::kNoMatch;
  std::string word(trim_end(text.substr(0, size)));
  if (at_key_) word = json_quoted(word);
  if (word == "True") word = "true";
  if (word == "False") word = "false";
  if (word == "None") word = "null";
  if (!at_key_ && !nlohmann::json::accept(word)) return ParseStatus::kNoMatch;
  begin_value(json);
  json += word;
  text.remove_prefix(size);
  return ParseStatus::kDone;
}

void LiteralParser::begin_value(std::string& json) {
  if (std::exchange(comma_, false)) json += ',';
  at_key_ = false;
}

std::optional<std::string> literal_to_json(std::string_view text) {
  const std::string ended = std::string(text) + '\n';
  std::string_view rest = ended;
  std::string json;
  const bool whole =
      LiteralParser().parse(rest, json) == ParseStatus::kDone && trim_start(rest).empty();
  if (!whole || !nlohmann::json::accept(json)) return std::nullopt;
  return json;
}

}  // namespace reprise::chat
