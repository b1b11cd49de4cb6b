#include "chat/parse/reply_parser.h"

#include <algorithm>
#include <array>
#include <utility>

namespace reprise::chat {
namespace {

std::size_t leading_space(std::string_view text) {
  return text.size() - trim_start(text).size();
}

bool is_among(std::string_view tag, const std::vector<std::string_view>& tags) {
  return std::ranges::find(tags, tag) != tags.end();
}

}  // namespace

ReplyParser::ReplyParser(const ReasoningTags& tags, Opening opening,
                         std::optional<CallReader> calls, ReasoningFormat format)
    : tags_(tags),
      calls_(std::move(calls)),
      format_(format),
      state_(std::array{State::kStart, State::kOpened, State::kReasoning, State::kContent}.at(
          static_cast<std::size_t>(opening))),
      owes_tag_(opening == Opening::kOpened) {}

Delta ReplyParser::feed(std::string_view text) {
  return parse(text, /*last=*/false);
}

Delta ReplyParser::finish(std::string_view text) {
  return parse(text, /*last=*/true);
}

Delta ReplyParser::parse(std::string_view text, bool last) {
  held_ += text;
  rest_ = held_;
  last_ = last;
  while (advance()) {
  }
  held_.erase(0, held_.size() - rest_.size());
  return std::exchange(delta_, {});
}

bool ReplyParser::advance() {
  switch (state_) {
    case State::kStart:
      return read_start();
    case State::kOpened:
      return read_opened();
    case State::kReasoning:
      return read_reasoning();
    case State::kClosed:
      return read_closed();
    case State::kContent:
      return read_content();
    case State::kCalls:
      return read_calls();
    case State::kCalled:
      return read_called();
  }
  return false;
}

bool ReplyParser::read_start() {
  const std::string_view start = trim_start(rest_);
  if (start.starts_with(tags_.open)) {
    pass_block(leading_space(rest_) + tags_.open.size());
    state_ = State::kOpened;
  } else if (!tags_.answer.empty() && start.starts_with(tags_.answer)) {
    state_ = State::kClosed;
  } else if (last_ || (!tags_.open.starts_with(start) && !tags_.answer.starts_with(start))) {
    state_ = State::kContent;
  }
  return state_ != State::kStart;
}

bool ReplyParser::read_opened() {
  pass_block(leading_space(rest_));
  if (!rest_.empty()) state_ = State::kReasoning;
  return !rest_.empty();
}

bool ReplyParser::read_reasoning() {
  const Found end = find_end({tags_.close});
  const std::size_t size = trim_end(rest_.substr(0, end.at)).size();
  add_reasoning(size);
  if (end.tag.empty()) return false;
  pass_block(end.at - size);
  if (end.tag == tags_.close) {
    pass_block(end.tag.size());
    state_ = State::kClosed;
  } else {
    if (format_ != ReasoningFormat::kApart) delta_.content += tags_.close;
    rest_.remove_prefix(end.tag.size());
    state_ = State::kCalls;
  }
  return true;
}

bool ReplyParser::read_closed() {
  const std::string_view start = trim_start(rest_);
  if (!tags_.answer.empty() && start.starts_with(tags_.answer)) {
    pass_block(leading_space(rest_) + tags_.answer.size());
  } else if (tags_.answer.starts_with(start) && !last_) {
    return false;
  } else if (tags_.answer.empty() || start.empty()) {  // Harmony's call starts with a space
    pass_block(leading_space(rest_));
  }
  state_ = State::kContent;
  return true;
}

bool ReplyParser::read_content() {
  if (!calls_) {
    add_content(rest_.size());
    return false;
  }
  const Found end = find_end(calls_->format().dividers);
  if (end.tag.empty()) {
    add_content(last_ ? rest_.size() : trim_end(rest_.substr(0, end.at)).size());
    return false;
  }
  const std::size_t size = trim_end(rest_.substr(0, end.at)).size();
  add_content(size);
  rest_.remove_prefix(end.at - size + end.tag.size());
  at_message_ = true;
  if (is_among(end.tag, calls_->format().openers)) state_ = State::kCalls;
  return true;
}

bool ReplyParser::read_calls() {
  if (calls_->read(rest_, delta_) == Read::kMore) return false;
  state_ = State::kCalled;
  return true;
}

// A model that called from within its reasoning may still close that.
bool ReplyParser::read_called() {
  const std::string_view start = trim_start(rest_);
  if (start.starts_with(tags_.close)) {
    rest_ = start.substr(tags_.close.size());
    return true;
  }
  if (start.empty() || (tags_.close.starts_with(start) && !last_)) return false;
  rest_ = start;
  state_ = State::kContent;
  return true;
}

Found ReplyParser::find_end(std::vector<std::string_view> tags) {
  const std::vector<std::string_view> none;
  const auto& openers = calls_ ? calls_->format().openers : none;
  tags.insert(tags.end(), openers.begin(), openers.end());
  for (std::size_t from = 0;;) {
    Found found = find_first(rest_.substr(from), tags);
    found.at += from;
    from = found.at + 1;
    if (found.tag.empty()) {
      if (last_ && found.at < rest_.size()) continue;
      return found;
    }
    if (!is_among(found.tag, openers)) return found;
    const bool anchor =
        state_ == State::kContent && at_message_ && found.at <= leading_space(rest_);
    if (calls_->format().anchored && !anchor) continue;
    const Read call = calls_->begin(rest_.substr(found.at + found.tag.size()));
    if (call == Read::kDone) return found;
    if (call == Read::kMore && !last_) return {.at = found.at};
  }
}

void ReplyParser::pass_block(std::size_t size) {
  if (format_ != ReasoningFormat::kApart && size > 0) {
    if (std::exchange(owes_tag_, false)) delta_.content.append(tags_.open).append("\n");
    delta_.content += rest_.substr(0, size);
  }
  rest_.remove_prefix(size);
}

void ReplyParser::add_reasoning(std::size_t size) {
  if (format_ != ReasoningFormat::kInline) delta_.reasoning += rest_.substr(0, size);
  pass_block(size);
}

void ReplyParser::add_content(std::size_t size) {
  if (size > 0) at_message_ = false;
  delta_.content += rest_.substr(0, size);
  rest_.remove_prefix(size);
}

}  // namespace reprise::chat
