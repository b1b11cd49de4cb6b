#include "chat/parse/call_reader.h"

#include <format>
#include <random>
#include <utility>

#include "chat/parse/name.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

std::string new_call_id() {
  std::random_device random;
  return std::format("call_{:08x}{:08x}{:08x}", random(), random(), random());
}

// Whether a format without openers still has tags in a call's header, which prose would not.
bool has_tags(const ToolFormat& format) {
  return format.openers.empty() &&
         (format.values != Values::kJson || format.lead().starts_with('<'));
}

// Whether `text` goes on as a call's arguments do.
Read starts_arguments(std::string_view text, const ToolFormat& format) {
  if (format.values == Values::kJson) return skip(text, "{");
  const Read read = skip(text, format.after_arguments);
  return read == Read::kBroken ? skip(text, format.before_key) : read;
}

}  // namespace

CallReader::CallReader(const ToolFormat& format, Signatures signatures, bool parallel)
    : format_(&format), signatures_(std::move(signatures)), parallel_(parallel) {}

bool CallReader::lacks_opener(std::string_view text) const {
  return !format_->openers.empty() && match(text, format_->openers) != Read::kDone;
}

Read CallReader::finds(std::string_view text, Place place) const {
  Header header;
  return scan_first(text, place, header);
}

void CallReader::begin(std::string_view& text, Place place, Delta& delta) {
  Header header;
  scan_first(text, place, header);
  add_call(header, delta);
}

Read CallReader::scan_first(std::string_view& text, Place place, Header& header) const {
  const bool at_start = place == Place::kMessageStart;
  if (format_->anchored && !at_start) return Read::kBroken;
  std::string_view rest = text;
  Read read = match(rest, format_->openers);
  if (read == Read::kDone) read = skip(rest, format_->before_name, &header.id);
  if (read == Read::kDone) read = scan_name(rest, place == Place::kReasoning, header);
  for (const std::string& lead : format_->bare_leads) {
    if (read != Read::kBroken) break;
    if (lead.starts_with('{') && !at_start) continue;
    rest = text;
    header = {};
    read = match(rest, lead, &header.id);
    if (read == Read::kDone)
      read = scan_name(rest, place == Place::kReasoning || !has_tags(*format_), header);
  }
  if (read == Read::kDone) text = rest;
  return read;
}

// Prose may mention a lead. After real markup, a name that the model made up is the client's to
// refuse.
Read CallReader::scan_name(std::string_view& text, bool must_be_known, Header& header) const {
  const Read read = read_name(text, format_->after_name, header.name, &header.id);
  if (read != Read::kDone) return read;
  const bool is_known = signatures_.contains(header.name);
  if (!is_known && (must_be_known || contains(header.name, " "))) return Read::kBroken;
  return must_be_known || format_->openers.empty() ? starts_arguments(text, *format_) : read;
}

void CallReader::add_call(const Header& header, Delta& delta) {
  const auto tool = signatures_.find(header.name);
  const Schema* parameters = tool == signatures_.end() ? nullptr : tool->second.get();
  const bool is_ruled_out = tool != signatures_.end() && parameters == nullptr;
  const bool one_by_one = format_->values != Values::kJson;
  json_ = LiteralReader();
  if (one_by_one)
    arguments_.emplace(*format_, parameters == nullptr ? any_value() : parameters->arguments());
  state_ = State::kArguments;
  drops_ = is_ruled_out || (!parallel_ && calls_ > 0);
  if (drops_) return;
  delta.calls.push_back({.index = calls_++,
                         .id = new_call_id(),
                         .name = std::string(header.name),
                         .written_id = std::string(header.id),
                         .arguments = one_by_one ? "{" : ""});
}

Read CallReader::read(std::string_view& text, Delta& delta) {
  Read read = Read::kDone;
  while (read == Read::kDone && state_ != State::kEnded) {
    read = state_ == State::kArguments ? read_arguments(text, delta)
           : state_ == State::kCallEnd ? read_call_end(text, delta)
                                       : read_next(text, delta);
  }
  return read;
}

Read CallReader::read_arguments(std::string_view& text, Delta& delta) {
  std::string json;
  const Read read = arguments_ ? arguments_->read(text, json) : json_.read(text, json);
  if (read == Read::kDone) state_ = arguments_ ? State::kNext : State::kCallEnd;
  if (json.empty() || drops_) return read;
  if (delta.calls.empty()) delta.calls.push_back({.index = calls_ - 1});
  delta.calls.back().arguments += json;
  return read;
}

// Whole JSON makes a whole call, whether or not its end follows.
Read CallReader::read_call_end(std::string_view& text, Delta& delta) {
  text = trim_start(text);
  std::string_view id;
  if (skip(text, format_->after_arguments, &id) == Read::kMore) return Read::kMore;
  if (!id.empty() && !drops_ && !delta.calls.empty()) delta.calls.back().written_id = id;
  state_ = State::kNext;
  return Read::kDone;
}

Read CallReader::read_next(std::string_view& text, Delta& delta) {
  std::string_view rest = text = trim_start(text);
  Header header;
  Read read = format_->next.empty() ? Read::kBroken : skip(rest, format_->next, &header.id);
  if (read == Read::kDone)
    read = scan_name(rest, format_->openers.empty() && !has_tags(*format_), header);
  if (read == Read::kDone) {
    text = rest;
    add_call(header, delta);
  }
  if (read != Read::kBroken) return read;
  read = skip(text, format_->after_calls);
  if (read == Read::kDone) state_ = State::kEnded;
  return read;
}

}  // namespace reprise::chat
