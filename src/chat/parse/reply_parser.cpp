#include "chat/parse/reply_parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

using Place = CallReader::Place;

std::string first_characters(const ReplyFormat& format, bool with_calls) {
  std::string firsts;
  const auto add = [&](const Patterns& patterns) {
    for (const std::string& pattern : patterns) firsts += trim(pattern).substr(0, 1);
  };
  add(format.closers);
  if (format.close_divides || format.opens_anywhere) add({format.open(), format.close});
  if (with_calls && format.tools) {
    add(format.tools->openers);
    add(format.tools->bare_leads);
  }
  return firsts;
}

std::size_t next_call(const CallReader& reader, std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && reader.finds(text.substr(at), Place::kReasoning) != Read::kDone) ++at;
  return at;
}

// Calls that have nothing but white space between them.
struct Calls {
  std::size_t size = 0;
  bool is_closed = false;  // by the markup that ends calls
};

// Those that start a finished text. A call within which another begins was given up.
Calls leading_calls(CallReader& reader, std::string_view text, Place place) {
  for (std::string_view rest = text;; place = Place::kReasoning) {
    Delta unused;
    reader.begin(rest, place, unused);
    std::string_view call = rest.substr(0, next_call(reader, rest));
    rest.remove_prefix(call.size());
    const Read read = reader.read(call, unused);
    if (read == Read::kMore) call = {};
    if (rest.empty() || reader.is_within_arguments() || !trim(call).empty()) {
      return {text.size() - rest.size() - call.size(), read == Read::kDone};
    }
  }
}

// Where the calls start that reasoning ends with, or else its size.
std::size_t last_calls(CallReader reader, std::string_view reasoning, Ending ending) {
  std::size_t start = reasoning.size();
  for (std::string_view rest = reasoning;;) {
    rest.remove_prefix(next_call(reader, rest));
    if (rest.empty()) return start;
    start = reasoning.size() - rest.size();
    const Calls calls = leading_calls(reader, rest, Place::kReasoning);
    rest.remove_prefix(calls.size);
    const bool is_meant = trim_start(rest).empty() || (calls.is_closed && ending == Ending::kOwn);
    if (!is_meant) start = reasoning.size();
  }
}

}  // namespace

ReplyParser::ReplyParser(const ReplyFormat& format, Opening opening,
                         std::optional<CallReader> calls, ReasoningFormat shown)
    : format_(&format),
      calls_(std::move(calls)),
      shown_(shown),
      state_(std::array{State::kStart, State::kOpened, State::kReasoning, State::kContent}.at(
          static_cast<std::size_t>(opening))),
      markup_starts_(first_characters(format, calls_.has_value())),
      held_(opening == Opening::kFresh ? format.primer : ""),
      owes_tag_(opening == Opening::kOpened) {}

void ReplyParser::expect_json(std::string_view begun) {
  json_ = JsonPlace::kOutside;
  while (!begun.empty()) begun.remove_prefix(std::max<std::size_t>(skip_plain_content(begun), 1));
}

Delta ReplyParser::feed(std::string_view text) {
  return parse(text);
}

Delta ReplyParser::finish(std::string_view text, Ending ending) {
  ending_ = ending;
  return parse(text);
}

Delta ReplyParser::parse(std::string_view text) {
  held_ += text;
  rest_ = held_;
  while (advance()) {
  }
  held_.erase(0, held_.size() - rest_.size());
  // White space that ends plain content is the model's.
  const bool is_plain = state_ == State::kStart || state_ == State::kContent;
  if (ending_ && is_plain && !after_markup_) delta_.content += std::exchange(pending_, {});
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
    case State::kContent:
      return read_content();
    case State::kCalls:
      return read_calls();
  }
  return false;
}

bool ReplyParser::read_start() {
  const std::string_view space = rest_.substr(0, rest_.size() - trim_start(rest_).size());
  rest_.remove_prefix(space.size());
  if (after_markup_) add_markup(space);
  if (!after_markup_) pending_ += space;
  if (rest_.empty()) return false;
  const Read read = take_start_markup();
  if (read == Read::kBroken) state_ = State::kContent;
  return read != Read::kMore;
}

Read ReplyParser::take_start_markup() {
  Read read = take_call(Place::kMessageStart);
  if (read == Read::kBroken) read = take_tag(format_->opens, State::kOpened);
  if (read == Read::kBroken) read = take_tag(format_->answers, State::kContent);
  if (read == Read::kBroken) read = take_tag(format_->close, State::kStart);
  if (read == Read::kBroken) read = take_tag(format_->strays, State::kStart);
  return read;
}

// Some models open the block again, or go straight to their answer.
bool ReplyParser::read_opened() {
  add_markup(rest_.substr(0, rest_.size() - trim_start(rest_).size()));
  rest_ = trim_start(rest_);
  if (rest_.empty()) return false;
  Read read = take_tag(format_->open(), State::kOpened);
  if (read == Read::kBroken) read = take_tag(format_->answers, State::kContent);
  if (read == Read::kBroken) state_ = State::kReasoning;
  return read != Read::kMore;
}

bool ReplyParser::read_reasoning() {
  for (; !rest_.empty(); rest_.remove_prefix(1)) {
    std::string_view after = rest_;
    const Read close = settle(match(after, format_->close));
    if (close == Read::kMore) return false;
    if (close == Read::kDone) {
      if (std::exchange(undecided_, false)) add_text(std::exchange(pending_, {}));
      take_tag(format_->close, State::kStart);
      return true;
    }
    if (calls_ && !undecided_) {
      const Read call = settle(calls_->finds(rest_, Place::kReasoning));
      if (call == Read::kMore) return false;
      undecided_ = call == Read::kDone;
    }
    if (undecided_) {
      pending_ += rest_.front();
    } else {
      add_text(rest_.substr(0, 1));
    }
  }
  if (!ending_ || !calls_ || !undecided_) return false;
  held_ = std::exchange(pending_, {});
  undecided_ = false;
  end_open_reasoning(last_calls(*calls_, held_, *ending_));
  return true;
}

void ReplyParser::end_open_reasoning(std::size_t size) {
  rest_ = held_;
  add_text(rest_.substr(0, size));
  rest_.remove_prefix(size);
  if (rest_.empty()) return;
  add_markup(std::exchange(pending_, {}) + format_->close);
  state_ = State::kContent;
}

bool ReplyParser::read_content() {
  while (true) {
    const std::size_t plain = skip_plain_content(rest_);
    add_text(rest_.substr(0, plain));
    rest_.remove_prefix(plain);
    if (rest_.empty()) return false;
    if (const Read read = take_content_markup(); read != Read::kBroken) return read == Read::kDone;
    add_text(rest_.substr(0, 1));
    rest_.remove_prefix(1);
  }
}

// How much of the start of `text` cannot be markup. That much counts as read.
std::size_t ReplyParser::skip_plain_content(std::string_view text) {
  if (!json_) return std::min(text.find_first_of(markup_starts_), text.size());
  JsonPlace& place = *json_;
  for (std::size_t size = 0; size < text.size(); ++size) {
    const char next = text[size];
    if (place == JsonPlace::kOutside) {
      if (is_one_of(next, markup_starts_)) return size;
      if (next == '"') place = JsonPlace::kInString;
    } else if (place == JsonPlace::kInEscape) {
      place = JsonPlace::kInString;
    } else if (next == '"' || next == '\\') {
      place = next == '"' ? JsonPlace::kOutside : JsonPlace::kInEscape;
    }
  }
  return text.size();
}

Read ReplyParser::take_content_markup() {
  Read read = take_call(Place::kContent);
  if (read == Read::kBroken && format_->opens_anywhere)
    read = take_tag(format_->opens, State::kOpened);
  if (read == Read::kBroken && (format_->close_divides || format_->opens_anywhere)) {
    read = take_tag(format_->close, State::kStart);
  }
  if (read != Read::kBroken) return read;
  const std::string_view start = rest_;
  read = settle(match(rest_, format_->closers));
  pending_ += start.substr(0, start.size() - rest_.size());
  after_markup_ |= read == Read::kDone;
  return read;
}

Read ReplyParser::take_call(Place place) {
  if (!calls_) return Read::kBroken;
  const Read read = settle(calls_->finds(rest_, place));
  if (read != Read::kDone) return read;
  if (calls_->lacks_opener(rest_)) {
    if (!ending_) return Read::kMore;
    if (rest_.size() <= unjudged_) judge_bare_calls(*calls_, place);
    if (are_examples_) return Read::kBroken;
  }
  calls_->begin(rest_, place, delta_);
  pending_.clear();
  shown_ = ReasoningFormat::kApart;  // the block is over
  after_markup_ = true;
  state_ = State::kCalls;
  return read;
}

void ReplyParser::judge_bare_calls(CallReader reader, Place place) {
  const Calls calls = leading_calls(reader, rest_, place);
  unjudged_ = rest_.size() - calls.size;
  are_examples_ = !calls.is_closed && !trim_start(rest_.substr(calls.size)).empty();
}

bool ReplyParser::read_calls() {
  if (!calls_ || calls_->read(rest_, delta_) == Read::kMore) return false;
  state_ = State::kStart;
  return true;
}

template <typename Wanted>
Read ReplyParser::take_tag(const Wanted& wanted, State next) {
  const std::string_view start = rest_;
  const Read read = settle(match(rest_, wanted));
  if (read != Read::kDone) return read;
  add_markup(std::exchange(pending_, {}).append(start.substr(0, start.size() - rest_.size())));
  after_markup_ = true;
  state_ = next;
  return read;
}

// As reasoning or as content, by the state.
void ReplyParser::add_text(std::string_view text) {
  if (after_markup_ && pending_.empty()) {
    add_markup(text.substr(0, text.size() - trim_start(text).size()));
    text = trim_start(text);
  }
  const bool is_content = state_ == State::kContent;
  const std::size_t size = (is_content && markup_starts_.empty() ? text : trim_end(text)).size();
  if (size > 0) {
    // Text that goes on after markup is a paragraph of its own.
    const bool resumes = std::exchange(is_content ? has_content_ : has_reasoning_, true);
    const std::string_view gap = resumes && after_markup_ && pending_.empty() ? "\n\n" : "";
    const std::string whole = std::exchange(pending_, {}).append(text.substr(0, size));
    if (is_content) delta_.content.append(gap).append(whole);
    if (!is_content && shown_ != ReasoningFormat::kInline)
      delta_.reasoning.append(gap).append(whole);
    if (!is_content) add_markup(whole);
    after_markup_ = false;
  }
  pending_ += text.substr(size);
}

// What belongs to the reasoning block, tags included, and is shown only inline.
void ReplyParser::add_markup(std::string_view text) {
  if (shown_ == ReasoningFormat::kApart || text.empty()) return;
  if (std::exchange(owes_tag_, false)) delta_.content.append(format_->open()).append("\n");
  delta_.content += text;
}

}  // namespace reprise::chat
