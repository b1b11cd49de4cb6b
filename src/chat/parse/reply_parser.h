#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/parse/call_reader.h"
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
  ReplyParser(const ReplyFormat& format, Opening opening, std::optional<CallReader> calls = {},
              ReasoningFormat shown = ReasoningFormat::kApart);

  // Says that the content is JSON, whose strings hold no markup whatever they spell. The prompt may
  // have `begun` it.
  void expect_json(std::string_view begun);

  // Holds back text that may yet become markup, or a call.
  Delta feed(std::string_view text);
  // Takes the last text and releases everything.
  Delta finish(std::string_view text, Ending ending = Ending::kOwn);

 private:
  enum class State : std::uint8_t { kStart, kOpened, kReasoning, kContent, kCalls };
  enum class JsonPlace : std::uint8_t { kOutside, kInString, kInEscape };

  Delta parse(std::string_view text);

  // Each moves text from `rest_` to `delta_`, and returns whether there may be more to move.
  bool advance();
  bool read_start();
  bool read_opened();
  bool read_reasoning();
  bool read_content();
  bool read_calls();

  std::size_t skip_plain_content(std::string_view text);

  // Each looks at the start of `rest_`, and returns kDone if it took markup from there.
  Read take_start_markup();
  Read take_content_markup();
  Read take_call(CallReader::Place place);
  template <typename Wanted>
  Read take_tag(const Wanted& wanted, State next);
  // At the reply's end, what may yet be markup is not.
  Read settle(Read read) const { return ending_ && read == Read::kMore ? Read::kBroken : read; }

  // `size` bytes of `held_` are reasoning, and any rest starts with calls.
  void end_open_reasoning(std::size_t size);
  void judge_bare_calls(CallReader reader, CallReader::Place place);
  void add_text(std::string_view text);
  void add_markup(std::string_view text);

  const ReplyFormat* format_;
  std::optional<CallReader> calls_;
  ReasoningFormat shown_;
  State state_;
  std::string markup_starts_;  // the characters that markup in content can start with
  std::string held_;           // not read yet

  std::string pending_;            // white space and closers, which count only if text follows
  bool after_markup_ = false;      // no text has come since some markup
  std::optional<JsonPlace> json_;  // where the content so far ends, if it is JSON
  bool has_reasoning_ = false;
  bool has_content_ = false;
  bool owes_tag_;           // the prompt opened the block, and inline reasoning must show that
  bool undecided_ = false;  // a call has begun in the reasoning, and `pending_` has all since

  // Only within parse().
  std::string_view rest_;
  std::optional<Ending> ending_;
  Delta delta_;
  std::size_t unjudged_ = std::string::npos;  // bytes after the last calls without an opener
  bool are_examples_ = false;                 // those calls
};

}  // namespace reprise::chat
