#include "chat/reply_parser.h"

#include <utility>

#include "chat/text.h"

namespace reprise::chat {

ReplyParser::ReplyParser(const ReasoningTags& tags, bool thinking)
    : tags_(tags), state_(thinking ? State::kOpened : State::kStart) {}

Delta ReplyParser::feed(std::string_view text) {
  held_ += text;
  Delta delta;
  while (advance(delta)) {
  }
  return delta;
}

Delta ReplyParser::finish(std::string_view text) {
  Delta delta = feed(text);
  if (state_ == State::kReasoning) {
    delta.reasoning += trim_end(held_);
  } else {
    delta.content += held_;
  }
  held_.clear();
  return delta;
}

bool ReplyParser::advance(Delta& delta) {
  switch (state_) {
    case State::kStart:
      return read_start();
    case State::kOpened:
      held_ = std::string(trim_start(held_));
      if (!held_.empty()) state_ = State::kReasoning;
      return !held_.empty();
    case State::kReasoning:
      return read_reasoning(delta);
    case State::kClosed:
      return read_closed();
    case State::kContent:
      delta.content += std::exchange(held_, {});
  }
  return false;
}

bool ReplyParser::read_start() {
  const std::string_view start = trim_start(held_);
  if (start.starts_with(tags_.open)) {
    held_ = std::string(start.substr(tags_.open.size()));
    state_ = State::kOpened;
  } else if (!tags_.answer.empty() && start.starts_with(tags_.answer)) {
    state_ = State::kClosed;
  } else if (!tags_.open.starts_with(start) && !tags_.answer.starts_with(start)) {
    state_ = State::kContent;
  }
  return state_ != State::kStart;
}

bool ReplyParser::read_reasoning(Delta& delta) {
  const std::size_t close = held_.find(tags_.close);
  const bool closed = close != std::string::npos;
  const std::size_t end = closed ? close : held_.size() - partial_tag(held_, tags_.close);
  const std::string_view sure = trim_end(std::string_view(held_).substr(0, end));
  delta.reasoning += sure;
  held_.erase(0, closed ? close + tags_.close.size() : sure.size());
  if (closed) state_ = State::kClosed;
  return closed;
}

bool ReplyParser::read_closed() {
  held_ = std::string(trim_start(held_));
  if (!held_.empty() && held_.starts_with(tags_.answer)) {
    held_.erase(0, tags_.answer.size());
  } else if (tags_.answer.starts_with(held_)) {
    return false;
  }
  state_ = State::kContent;
  return true;
}

}  // namespace reprise::chat
