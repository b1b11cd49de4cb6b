#include "chat/parse/call_reader.h"

#include <format>
#include <random>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kLongestName = 256;

// Takes `glue` from the start of `text`, with any white space in either, or else leaves it whole.
Read skip(std::string_view& text, std::string_view glue) {
  std::string_view rest = text;
  for (glue = trim_start(glue); !glue.empty(); glue = trim_start(glue.substr(1))) {
    rest = trim_start(rest);
    if (rest.empty()) return Read::kMore;
    if (rest.front() != glue.front()) return Read::kBroken;
    rest.remove_prefix(1);
  }
  text = rest;
  return Read::kDone;
}

Read skip_any(std::string_view& text, const ToolFormat::Texts& glues) {
  Read best = Read::kBroken;
  for (const std::string_view glue : glues) {
    const Read read = skip(text, glue);
    if (read == Read::kDone) return read;
    if (read == Read::kMore) best = read;
  }
  return best;
}

// Takes a name or a key, and the one of `ends` that follows it.
Read scan_word(std::string_view& text, const ToolFormat::Texts& ends, std::string_view& word) {
  text = trim_start(text);
  for (std::size_t size = 0; size < kLongestName; ++size) {
    if (size == text.size()) return Read::kMore;
    std::string_view rest = text.substr(size);
    const bool must_end = contains("<\"\n", rest.substr(0, 1));
    if (ends.front().empty() && !must_end) continue;
    const Read read = skip_any(rest, ends);
    if (read == Read::kBroken && !must_end) continue;
    word = trim_end(text.substr(0, size));
    text = rest;
    return word.empty() ? Read::kBroken : read;
  }
  return Read::kBroken;
}

std::string new_call_id() {
  std::random_device random;
  return std::format("call_{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace

CallReader::CallReader(const ToolFormat& format, Signatures signatures)
    : format_(&format), signatures_(std::move(signatures)) {}

Read CallReader::begin(std::string_view text) {
  state_ = State::kBlock;
  std::string_view name;
  const Read read = skip(text, format_->before_calls);
  return read == Read::kDone ? scan_name(text, name) : read;
}

Read CallReader::read(std::string_view& text, Delta& delta) {
  Read read = Read::kDone;
  while (read == Read::kDone && state_ != State::kBlockEnd) read = step(text, delta);
  return read;
}

Read CallReader::step(std::string_view& text, Delta& delta) {
  const auto pass = [&](std::string_view glue, State next) {
    const Read read = skip(text, glue);
    if (read == Read::kDone) state_ = next;
    return read;
  };
  if (state_ == State::kBlock) return pass(format_->before_calls, State::kName);
  if (state_ == State::kName) return read_name(text, delta);
  if (state_ == State::kCallEnd) return pass(format_->after_arguments, State::kNext);
  if (state_ == State::kNext) return read_next(text);

  std::string json;
  const Read read = state_ == State::kKey ? read_key(text, json) : read_value(text, json);
  if (json.empty()) return read;
  if (delta.calls.empty()) delta.calls.push_back({.index = calls_ - 1});
  delta.calls.back().arguments += json;
  return read;
}

Read CallReader::scan_name(std::string_view& text, std::string_view& name) const {
  Read read = skip(text, format_->before_name);
  if (read == Read::kDone) read = scan_word(text, format_->after_name, name);
  // Prose may mention an opener.
  const bool is_prose = read == Read::kDone && contains(name, " ") && !signatures_.contains(name);
  return is_prose ? Read::kBroken : read;
}

Read CallReader::read_name(std::string_view& text, Delta& delta) {
  std::string_view rest = text;
  std::string_view name;
  if (const Read read = scan_name(rest, name); read != Read::kDone) return read;
  text = rest;
  name_ = name;
  has_arguments_ = false;
  literal_ = LiteralReader();
  const bool is_json = format_->values == Values::kJson;
  delta.calls.push_back(
      {.index = calls_++, .id = new_call_id(), .name = name_, .arguments = is_json ? "" : "{"});
  state_ = is_json ? State::kValue : State::kKey;
  return Read::kDone;
}

Read CallReader::read_key(std::string_view& text, std::string& json) {
  std::string_view rest = text;
  if (skip(rest, format_->between_arguments) == Read::kMore) return Read::kMore;
  Read read = skip(rest, format_->after_arguments);
  if (read == Read::kDone) {
    text = rest;
    json += '}';
    state_ = State::kNext;
  }
  if (read != Read::kBroken) return read;

  std::string_view key;
  read = skip(rest, format_->before_key);
  if (read == Read::kDone) read = scan_word(rest, {format_->after_key}, key);
  if (read != Read::kDone) return read;
  text = rest;
  json += std::exchange(has_arguments_, true) ? ",\"" : "\"";
  append_escaped(json, key);
  json += "\":";
  literal_ = LiteralReader(format_->quote);
  if (format_->values == Values::kRaw) raw_.emplace(*format_, types_of(std::string(key)));
  state_ = State::kValue;
  return Read::kDone;
}

Read CallReader::read_value(std::string_view& text, std::string& json) {
  const Read read = raw_ ? raw_->read(text, json) : literal_.read(text, json);
  if (read == Read::kDone) {
    state_ = format_->values == Values::kJson ? State::kCallEnd : State::kKey;
  }
  return read;
}

Read CallReader::read_next(std::string_view& text) {
  const std::string_view between = format_->between_calls;
  Read read = between.empty() ? Read::kBroken : skip(text, between);
  if (read == Read::kDone) state_ = State::kName;
  if (read != Read::kBroken) return read;
  read = skip(text, format_->after_calls);
  if (read == Read::kDone) state_ = State::kBlockEnd;
  return read;
}

Types CallReader::types_of(const std::string& key) const {
  const auto tool = signatures_.find(name_);
  if (tool == signatures_.end() || !tool->second.contains(key)) return kAnyType;
  return tool->second.at(key);
}

}  // namespace reprise::chat
