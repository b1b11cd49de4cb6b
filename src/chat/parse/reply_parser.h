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

// Whether the model ended its reply, or a limit or a stop string did.
enum class Ending : std::uint8_t { kOwn, kCut };

// Splits a reply's text as it arrives, in time linear in its length. The deltas add up to the same
// message however the text is cut. The white space around markup is dropped.
//
// A model drafts calls while it thinks, so one in reasoning that later closes is reasoning. Of
// those in reasoning that never closes, the last ones count: if nothing follows them, or if the
// model then ends its reply. A call without its opener may be an example, so it counts only if it
// has the closing markup or ends the reply, and is held back until then.
class ReplyParser {
 public:
  // `format` must outlive it. Without `calls`, a tool call is text like any other.
  ReplyParser(const ReplyFormat& format, Opening opening, std::optional<CallParser> calls = {},
              ReasoningFormat reasoning_format = ReasoningFormat::kApart);

  // Says that the content is JSON, whose strings hold no markup whatever they spell. The prompt may
  // have `begun` it.
  void expect_json(std::string_view begun);

  // Holds back text that may yet become markup, or a call.
  Delta feed(std::string_view text);
  // Takes the last text and releases everything.
  Delta finish(std::string_view text, Ending ending = Ending::kOwn);

 private:
  enum class ReplyState : std::uint8_t { kStart, kOpened, kReasoning, kContent, kCalls };
  enum class JsonPlace : std::uint8_t { kOutside, kInString, kInEscape };

  Delta parse(std::string_view text);

  // Each moves text from `rest_` to `delta_`, and returns whether there may be more to move.
  bool advance();
  bool parse_start();
  bool parse_opened();
  bool parse_reasoning();
  bool parse_content();
  bool parse_calls();

  std::size_t skip_plain_content(std::string_view text);

  // Each looks at the start of `rest_`, and returns kDone if it took markup from there.
  ParseStatus take_start_markup();
  ParseStatus take_content_markup();
  ParseStatus take_call(CallPlace place);
  template <typename Wanted>
  ParseStatus take_tag(const Wanted& wanted, ReplyState next);
  // At the reply's end, what may yet be markup is not.
  ParseStatus final_at_end(ParseStatus status) const {
    return ending_ && status == ParseStatus::kNeedMore ? ParseStatus::kNoMatch : status;
  }

  // `size` bytes of `unparsed_` are reasoning, and any rest starts with calls.
  void end_open_reasoning(std::size_t size);
  void classify_bare_calls(CallParser parser, CallPlace place);
  void add_text(std::string_view text);
  void add_markup(std::string_view text);

  const ReplyFormat* format_;
  std::optional<CallParser> calls_;
  ReasoningFormat reasoning_format_;
  ReplyState state_;
  std::string markup_starts_;  // the characters that markup in content can start with
  std::string unparsed_;       // not read yet

  std::string pending_;            // white space and closers, which count only if text follows
  bool after_markup_ = false;      // no text has come since some markup
  std::optional<JsonPlace> json_;  // where the content so far ends, if it is JSON
  bool has_reasoning_ = false;
  bool has_content_ = false;
  bool needs_open_tag_;  // the prompt opened the block, and inline reasoning must show that
  bool call_in_reasoning_ =
      false;  // a call has begun in the reasoning, and `pending_` has all since

  // Only within parse().
  std::string_view rest_;
  std::optional<Ending> ending_;
  Delta delta_;
  std::size_t bytes_after_bare_calls_ =
      std::string::npos;                  // bytes after the last calls without an opener
  bool bare_calls_are_examples_ = false;  // those calls
};

}  // namespace reprise::chat
