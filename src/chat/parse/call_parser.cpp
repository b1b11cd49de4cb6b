#include "chat/parse/call_parser.h"

#include <format>
#include <random>
#include <utility>

#include "chat/parse/parse_name.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

std::string new_call_id() {
  std::random_device random;
  return std::format("call_{:08x}{:08x}{:08x}", random(), random(), random());
}

// Whether a format has no opener, but still has markup in a call's header that prose would not
// have.
bool has_tags(const ToolFormat& format) {
  return format.openers.empty() &&
         (format.values != ValueSyntax::kJson || format.lead().starts_with('<'));
}

// Whether `text` starts as a call's arguments do, or as the end of a call without arguments.
ParseStatus starts_arguments(std::string_view text, const ToolFormat& format) {
  if (format.values == ValueSyntax::kJson) return match_after_space(text, "{");
  const ParseStatus status = match_after_space(text, format.after_arguments);
  return status == ParseStatus::kNoMatch ? match_after_space(text, format.before_key) : status;
}

}  // namespace

CallParser::CallParser(const ToolFormat& format, ToolSchemas tools, bool parallel)
    : format_(&format), tools_(std::move(tools)), parallel_(parallel) {}

bool CallParser::lacks_opener(std::string_view text) const {
  return !format_->openers.empty() && match(text, format_->openers) != ParseStatus::kDone;
}

ParseStatus CallParser::starts_call(std::string_view text, CallPlace place) const {
  CallHeader header;
  return scan_first(text, place, header);
}

void CallParser::begin(std::string_view& text, CallPlace place, Delta& delta) {
  CallHeader header;
  scan_first(text, place, header);
  add_call(header, delta);
}

// Parses the lead and the name of the first in a run of calls. It tries the openers and then each
// bare lead, and consumes text only on kDone.
ParseStatus CallParser::scan_first(std::string_view& text, CallPlace place,
                                   CallHeader& header) const {
  const bool at_start = place == CallPlace::kMessageStart;
  if (format_->anchored && !at_start) return ParseStatus::kNoMatch;
  std::string_view rest = text;
  ParseStatus status = match(rest, format_->openers);
  if (status == ParseStatus::kDone)
    status = match_after_space(rest, format_->before_name, &header.id);
  if (status == ParseStatus::kDone)
    status = scan_name(rest, place == CallPlace::kReasoning, header);
  for (const std::string& lead : format_->bare_leads) {
    if (status != ParseStatus::kNoMatch) break;
    if (lead.starts_with('{') && !at_start) continue;
    rest = text;
    header = {};
    status = match(rest, lead, &header.id);
    if (status == ParseStatus::kDone)
      status = scan_name(rest, place == CallPlace::kReasoning || !has_tags(*format_), header);
  }
  if (status == ParseStatus::kDone) text = rest;
  return status;
}

// Parses a tool's name and the format's `after_name`.
//
// Where the lead may be mere prose, the caller sets `must_be_known`: the name must then be a listed
// tool's, and arguments must follow. After unmistakable markup any name without spaces is a call,
// and it is left to the client to refuse a tool that the model made up.
ParseStatus CallParser::scan_name(std::string_view& text, bool must_be_known,
                                  CallHeader& header) const {
  const ParseStatus status = parse_name(text, format_->after_name, header.name, &header.id);
  if (status != ParseStatus::kDone) return status;
  const bool is_known = tools_.contains(header.name);
  if (!is_known && (must_be_known || contains(header.name, " "))) return ParseStatus::kNoMatch;
  return must_be_known || format_->openers.empty() ? starts_arguments(text, *format_) : status;
}

void CallParser::add_call(const CallHeader& header, Delta& delta) {
  const auto tool = tools_.find(header.name);
  const Schema* parameters = tool == tools_.end() ? nullptr : tool->second.get();
  const bool is_ruled_out = tool != tools_.end() && parameters == nullptr;
  const bool one_by_one = format_->values != ValueSyntax::kJson;
  json_parser_ = LiteralParser();
  if (one_by_one)
    argument_parser_.emplace(*format_,
                             parameters == nullptr ? any_value() : parameters->arguments());
  state_ = CallState::kArguments;
  drops_call_ = is_ruled_out || (!parallel_ && call_count_ > 0);
  if (drops_call_) return;
  delta.calls.push_back({.index = call_count_++,
                         .id = new_call_id(),
                         .name = std::string(header.name),
                         .generated_id = std::string(header.id),
                         .arguments = one_by_one ? "{" : ""});
}

ParseStatus CallParser::parse(std::string_view& text, Delta& delta) {
  ParseStatus status = ParseStatus::kDone;
  while (status == ParseStatus::kDone && state_ != CallState::kEnded) {
    status = state_ == CallState::kArguments ? parse_arguments(text, delta)
             : state_ == CallState::kCallEnd ? parse_call_end(text, delta)
                                             : parse_next(text, delta);
  }
  return status;
}

ParseStatus CallParser::parse_arguments(std::string_view& text, Delta& delta) {
  std::string json;
  const ParseStatus status =
      argument_parser_ ? argument_parser_->parse(text, json) : json_parser_.parse(text, json);
  if (status == ParseStatus::kDone)
    state_ = argument_parser_ ? CallState::kNext : CallState::kCallEnd;
  if (json.empty() || drops_call_) return status;
  if (delta.calls.empty()) delta.calls.push_back({.index = call_count_ - 1});
  delta.calls.back().arguments += json;
  return status;
}

// Consumes `after_arguments` after a JSON object, if it is there. The call is complete either way.
ParseStatus CallParser::parse_call_end(std::string_view& text, Delta& delta) {
  text = trim_start(text);
  std::string_view id;
  if (match_after_space(text, format_->after_arguments, &id) == ParseStatus::kNeedMore)
    return ParseStatus::kNeedMore;
  if (!id.empty() && !drops_call_ && !delta.calls.empty()) delta.calls.back().generated_id = id;
  state_ = CallState::kNext;
  return ParseStatus::kDone;
}

// Parses what follows a call: another call's header, or else `after_calls`.
ParseStatus CallParser::parse_next(std::string_view& text, Delta& delta) {
  std::string_view rest = text = trim_start(text);
  CallHeader header;
  ParseStatus status = format_->next.empty() ? ParseStatus::kNoMatch
                                             : match_after_space(rest, format_->next, &header.id);
  if (status == ParseStatus::kDone)
    status = scan_name(rest, format_->openers.empty() && !has_tags(*format_), header);
  if (status == ParseStatus::kDone) {
    text = rest;
    add_call(header, delta);
  }
  if (status != ParseStatus::kNoMatch) return status;
  status = match_after_space(text, format_->after_calls);
  if (status == ParseStatus::kDone) state_ = CallState::kEnded;
  return status;
}

}  // namespace reprise::chat
