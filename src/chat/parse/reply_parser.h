#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/parse/call_parser.h"
#include "chat/parse/delta.h"

namespace reprise::chat {

// How a reply ended: kOwn if the model ended it, and kCut if a limit or a stop string did.
enum class Ending : std::uint8_t { kOwn, kCut };

// Splits a reply's text into reasoning, content and tool calls as it arrives. For example,
// "<think>\nhm\n</think>\n\nHi" gives the reasoning "hm" and the content "Hi": the white space
// around markup is dropped. The deltas add up to the same message however the text is divided into
// pieces, and the time is linear in the text's length.
//
// Not everything that looks like a call is one:
//   - Models try out calls while they reason, so a call in reasoning that later closes stays
//     reasoning.
//   - If the reasoning never closes, its last run of calls counts if nothing follows it, or if the
//     run has its closing markup and the model itself ended the reply.
//   - A call without its opener may be an example in prose. It counts only if it has the closing
//     markup or ends the reply, and it is held back until the reply has ended.
//
// Each Prompt has one for its reply. It is not thread-safe, and a copy continues independently. Bad
// text never makes it throw.
class ReplyParser {
 public:
  // `format` must outlive this. Without `calls`, a tool call is ordinary text.
  ReplyParser(const ReplyFormat& format, Opening opening, std::optional<CallParser> calls = {},
              ReasoningFormat reasoning_format = ReasoningFormat::kApart);

  // Declares that the content is JSON, so that tags inside its strings are not taken for markup.
  // `begun` is the start of that JSON if the prompt ends with it, and otherwise empty.
  void expect_json(std::string_view begun);

  // Takes the next piece of text. Holds back any text that may yet turn out to be markup or a call.
  Delta feed(std::string_view text);
  // Takes the last piece of text, and releases all that was held back.
  Delta finish(std::string_view text, Ending ending = Ending::kOwn);

 private:
  // kStart is the start of a message, where any markup may come. kOpened is just after the tag that
  // opens reasoning.
  enum class ReplyState : std::uint8_t { kStart, kOpened, kReasoning, kContent, kCalls };
  enum class JsonPlace : std::uint8_t { kOutside, kInString, kInEscape };

  Delta parse(std::string_view text);

  // advance() runs the step for the current state. Each step moves text from `rest_` to `delta_`,
  // and returns false when it can do no more without further text.
  bool advance();
  bool parse_start();
  bool parse_opened();
  bool parse_reasoning();
  bool parse_content();
  bool parse_calls();

  std::size_t skip_plain_content(std::string_view text);

  // Each of these returns kDone if it consumed markup from the start of `rest_`.
  ParseStatus take_start_markup();
  ParseStatus take_content_markup();
  ParseStatus take_call(CallPlace place);
  template <typename Wanted>
  ParseStatus take_tag(const Wanted& wanted, ReplyState next);
  // Once the reply has ended no more text can come, so incomplete markup is not markup.
  ParseStatus final_at_end(ParseStatus status) const {
    return ending_ && status == ParseStatus::kNeedMore ? ParseStatus::kNoMatch : status;
  }

  // Ends reasoning that the model never closed. The first `size` bytes of `unparsed_` are
  // reasoning, and any text after them starts with calls.
  void end_open_reasoning(std::size_t size);
  void classify_bare_calls(CallParser parser, CallPlace place);
  void add_text(std::string_view text);
  void add_markup(std::string_view text);

  const ReplyFormat* format_;
  std::optional<CallParser> calls_;
  ReasoningFormat reasoning_format_;
  ReplyState state_;
  std::string markup_starts_;  // the characters that markup in content can start with
  std::string unparsed_;       // text that has arrived, but could not be parsed yet

  // White space and closing tags that are held back, because they count as text only if more text
  // follows.
  std::string pending_;
  bool after_markup_ = false;      // no text has come since the last markup
  std::optional<JsonPlace> json_;  // set if the content is JSON: where its text so far ends
  bool has_reasoning_ = false;
  bool has_content_ = false;
  // The prompt opened the reasoning, so inline reasoning has yet to be given its opening tag.
  bool needs_open_tag_;
  // A call has begun inside the reasoning. `pending_` collects all text from there on, until the
  // closing tag or the reply's end shows whether the call counts.
  bool call_in_reasoning_ = false;

  // These are used only during parse(). `rest_` is the part of `unparsed_` that remains, and
  // `ending_` is set during the last call.
  std::string_view rest_;
  std::optional<Ending> ending_;
  Delta delta_;
  // The result of classify_bare_calls() for the latest run of calls without an opener: how much of
  // the reply follows the run, and whether the run is only an example.
  std::size_t bytes_after_bare_calls_ = std::string::npos;
  bool bare_calls_are_examples_ = false;
};

}  // namespace reprise::chat
