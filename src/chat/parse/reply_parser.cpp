#include "chat/parse/reply_parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// The characters with which markup in content can start. Content without them needs no matching.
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

// The offset of the first call of a listed tool in `text`, or the size of `text` if it has none.
std::size_t next_call(const CallParser& parser, std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() &&
         parser.starts_call(text.substr(at), CallPlace::kReasoning) != ParseStatus::kDone)
    ++at;
  return at;
}

// Consecutive calls, with nothing but white space between them.
struct CallRun {
  std::size_t size = 0;    // in bytes
  bool is_closed = false;  // the run ends with the format's `after_calls`
};

// Measures the run of calls that starts `text`, which is complete. If another call begins inside a
// call's arguments, the model has abandoned the first, and the run goes on with the second.
CallRun leading_calls(CallParser& parser, std::string_view text, CallPlace place) {
  for (std::string_view rest = text;; place = CallPlace::kReasoning) {
    Delta unused;
    parser.begin(rest, place, unused);
    std::string_view call = rest.substr(0, next_call(parser, rest));
    rest.remove_prefix(call.size());
    const ParseStatus status = parser.parse(call, unused);
    if (status == ParseStatus::kNeedMore) call = {};
    if (rest.empty() || parser.is_within_arguments() || !trim(call).empty()) {
      return {text.size() - rest.size() - call.size(), status == ParseStatus::kDone};
    }
  }
}

// Takes reasoning that was never closed, and returns the offset of its last run of calls if that
// run counts (see the class's comment). Otherwise returns the size of `reasoning`.
std::size_t last_calls(CallParser parser, std::string_view reasoning, Ending ending) {
  std::size_t start = reasoning.size();
  for (std::string_view rest = reasoning;;) {
    rest.remove_prefix(next_call(parser, rest));
    if (rest.empty()) return start;
    start = reasoning.size() - rest.size();
    const CallRun calls = leading_calls(parser, rest, CallPlace::kReasoning);
    rest.remove_prefix(calls.size);
    const bool counts = trim_start(rest).empty() || (calls.is_closed && ending == Ending::kOwn);
    if (!counts) start = reasoning.size();
  }
}

}  // namespace

ReplyParser::ReplyParser(const ReplyFormat& format, Opening opening,
                         std::optional<CallParser> calls, ReasoningFormat reasoning_format)
    : format_(&format),
      calls_(std::move(calls)),
      reasoning_format_(reasoning_format),
      state_(std::array{ReplyState::kStart, ReplyState::kOpened, ReplyState::kReasoning,
                        ReplyState::kContent}
                 .at(static_cast<std::size_t>(opening))),
      markup_starts_(first_characters(format, calls_.has_value())),
      unparsed_(opening == Opening::kFresh ? format.primer : ""),
      needs_open_tag_(opening == Opening::kOpened) {}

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
  unparsed_ += text;
  rest_ = unparsed_;
  while (advance()) {
  }
  unparsed_.erase(0, unparsed_.size() - rest_.size());
  // White space at the end of the content is kept, unless markup came just before it.
  const bool is_plain = state_ == ReplyState::kStart || state_ == ReplyState::kContent;
  if (ending_ && is_plain && !after_markup_) delta_.content += std::exchange(pending_, {});
  return std::exchange(delta_, {});
}

bool ReplyParser::advance() {
  switch (state_) {
    case ReplyState::kStart:
      return parse_start();
    case ReplyState::kOpened:
      return parse_opened();
    case ReplyState::kReasoning:
      return parse_reasoning();
    case ReplyState::kContent:
      return parse_content();
    case ReplyState::kCalls:
      return parse_calls();
  }
  return false;
}

bool ReplyParser::parse_start() {
  const std::string_view space = rest_.substr(0, rest_.size() - trim_start(rest_).size());
  rest_.remove_prefix(space.size());
  if (after_markup_) add_markup(space);
  if (!after_markup_) pending_ += space;
  if (rest_.empty()) return false;
  const ParseStatus status = take_start_markup();
  if (status == ParseStatus::kNoMatch) state_ = ReplyState::kContent;
  return status != ParseStatus::kNeedMore;
}

ParseStatus ReplyParser::take_start_markup() {
  ParseStatus status = take_call(CallPlace::kMessageStart);
  if (status == ParseStatus::kNoMatch) status = take_tag(format_->opens, ReplyState::kOpened);
  if (status == ParseStatus::kNoMatch) status = take_tag(format_->answers, ReplyState::kContent);
  if (status == ParseStatus::kNoMatch) status = take_tag(format_->close, ReplyState::kStart);
  if (status == ParseStatus::kNoMatch) status = take_tag(format_->strays, ReplyState::kStart);
  return status;
}

// Some models repeat the opening tag, or go straight to the tag of their answer.
bool ReplyParser::parse_opened() {
  add_markup(rest_.substr(0, rest_.size() - trim_start(rest_).size()));
  rest_ = trim_start(rest_);
  if (rest_.empty()) return false;
  ParseStatus status = take_tag(format_->open(), ReplyState::kOpened);
  if (status == ParseStatus::kNoMatch) status = take_tag(format_->answers, ReplyState::kContent);
  if (status == ParseStatus::kNoMatch) state_ = ReplyState::kReasoning;
  return status != ParseStatus::kNeedMore;
}

// Consumes reasoning byte by byte up to the closing tag, and watches for the start of a call.
bool ReplyParser::parse_reasoning() {
  for (; !rest_.empty(); rest_.remove_prefix(1)) {
    std::string_view after = rest_;
    const ParseStatus close = final_at_end(match(after, format_->close));
    if (close == ParseStatus::kNeedMore) return false;
    if (close == ParseStatus::kDone) {
      if (std::exchange(call_in_reasoning_, false)) add_text(std::exchange(pending_, {}));
      take_tag(format_->close, ReplyState::kStart);
      return true;
    }
    if (calls_ && !call_in_reasoning_) {
      const ParseStatus call = final_at_end(calls_->starts_call(rest_, CallPlace::kReasoning));
      if (call == ParseStatus::kNeedMore) return false;
      call_in_reasoning_ = call == ParseStatus::kDone;
    }
    if (call_in_reasoning_) {
      pending_ += rest_.front();
    } else {
      add_text(rest_.substr(0, 1));
    }
  }
  if (!ending_ || !calls_ || !call_in_reasoning_) return false;
  // The reply has ended inside reasoning that has a call, so the text from that call on is parsed
  // again.
  unparsed_ = std::exchange(pending_, {});
  call_in_reasoning_ = false;
  end_open_reasoning(last_calls(*calls_, unparsed_, *ending_));
  return true;
}

void ReplyParser::end_open_reasoning(std::size_t size) {
  rest_ = unparsed_;
  add_text(rest_.substr(0, size));
  rest_.remove_prefix(size);
  if (rest_.empty()) return;
  add_markup(std::exchange(pending_, {}) + format_->close);
  state_ = ReplyState::kContent;
}

bool ReplyParser::parse_content() {
  while (true) {
    const std::size_t plain = skip_plain_content(rest_);
    add_text(rest_.substr(0, plain));
    rest_.remove_prefix(plain);
    if (rest_.empty()) return false;
    if (const ParseStatus status = take_content_markup(); status != ParseStatus::kNoMatch)
      return status == ParseStatus::kDone;
    add_text(rest_.substr(0, 1));
    rest_.remove_prefix(1);
  }
}

// Returns how many bytes at the start of `text` cannot be markup. If the content is JSON, this
// advances `json_` over those bytes, so the caller must consume them.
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

ParseStatus ReplyParser::take_content_markup() {
  ParseStatus status = take_call(CallPlace::kContent);
  if (status == ParseStatus::kNoMatch && format_->opens_anywhere)
    status = take_tag(format_->opens, ReplyState::kOpened);
  if (status == ParseStatus::kNoMatch && (format_->close_divides || format_->opens_anywhere)) {
    status = take_tag(format_->close, ReplyState::kStart);
  }
  if (status != ParseStatus::kNoMatch) return status;
  const std::string_view start = rest_;
  status = final_at_end(match(rest_, format_->closers));
  pending_ += start.substr(0, start.size() - rest_.size());
  after_markup_ |= status == ParseStatus::kDone;
  return status;
}

// Starts a call if one begins at `rest_`. A call without its opener waits for the reply's end,
// since only the text after it shows whether it is an example.
ParseStatus ReplyParser::take_call(CallPlace place) {
  if (!calls_) return ParseStatus::kNoMatch;
  const ParseStatus status = final_at_end(calls_->starts_call(rest_, place));
  if (status != ParseStatus::kDone) return status;
  if (calls_->lacks_opener(rest_)) {
    if (!ending_) return ParseStatus::kNeedMore;
    if (rest_.size() <= bytes_after_bare_calls_) classify_bare_calls(*calls_, place);
    if (bare_calls_are_examples_) return ParseStatus::kNoMatch;
  }
  calls_->begin(rest_, place, delta_);
  pending_.clear();
  reasoning_format_ = ReasoningFormat::kApart;  // no inline reasoning is shown after a call
  after_markup_ = true;
  state_ = ReplyState::kCalls;
  return status;
}

// Decides whether the run of calls at `rest_`, which has no opener, is only an example. `parser` is
// a copy, so that looking ahead leaves `calls_` unchanged.
void ReplyParser::classify_bare_calls(CallParser parser, CallPlace place) {
  const CallRun calls = leading_calls(parser, rest_, place);
  bytes_after_bare_calls_ = rest_.size() - calls.size;
  bare_calls_are_examples_ = !calls.is_closed && !trim_start(rest_.substr(calls.size)).empty();
}

bool ReplyParser::parse_calls() {
  if (!calls_ || calls_->parse(rest_, delta_) == ParseStatus::kNeedMore) return false;
  state_ = ReplyState::kStart;
  return true;
}

// If `rest_` starts with `wanted`, a pattern or a list of them, consumes it and moves to `next`.
template <typename Wanted>
ParseStatus ReplyParser::take_tag(const Wanted& wanted, ReplyState next) {
  const std::string_view start = rest_;
  const ParseStatus status = final_at_end(match(rest_, wanted));
  if (status != ParseStatus::kDone) return status;
  add_markup(std::exchange(pending_, {}).append(start.substr(0, start.size() - rest_.size())));
  after_markup_ = true;
  state_ = next;
  return status;
}

// Emits `text` as reasoning or as content, according to the state. White space after markup is
// dropped. White space at the end goes to `pending_` if markup could still follow it.
void ReplyParser::add_text(std::string_view text) {
  if (after_markup_ && pending_.empty()) {
    add_markup(text.substr(0, text.size() - trim_start(text).size()));
    text = trim_start(text);
  }
  const bool is_content = state_ == ReplyState::kContent;
  const std::size_t size = (is_content && markup_starts_.empty() ? text : trim_end(text)).size();
  if (size > 0) {
    // Text that resumes after markup starts a new paragraph.
    const bool resumes = std::exchange(is_content ? has_content_ : has_reasoning_, true);
    const std::string_view gap = resumes && after_markup_ && pending_.empty() ? "\n\n" : "";
    const std::string whole = std::exchange(pending_, {}).append(text.substr(0, size));
    if (is_content) delta_.content.append(gap).append(whole);
    if (!is_content && reasoning_format_ != ReasoningFormat::kInline)
      delta_.reasoning.append(gap).append(whole);
    if (!is_content) add_markup(whole);
    after_markup_ = false;
  }
  pending_ += text.substr(size);
}

// Takes text of the reasoning block, including its tags and the white space around them. The text
// goes to the content if reasoning is shown inline, and is dropped otherwise.
void ReplyParser::add_markup(std::string_view text) {
  if (reasoning_format_ == ReasoningFormat::kApart || text.empty()) return;
  if (std::exchange(needs_open_tag_, false)) delta_.content.append(format_->open()).append("\n");
  delta_.content += text;
}

}  // namespace reprise::chat
