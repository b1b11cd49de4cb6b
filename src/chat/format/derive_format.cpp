#include "chat/format/derive_format.h"

#include <algorithm>

#include "chat/format/derive_calls.h"
#include "chat/format/known_formats.h"
#include "chat/format/markup.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// The markup that comes before every kind of reply, such as `<|im_end|>\n<|im_start|>assistant`. It
// excludes a tag like `<think>` that only the generation header has.
Markup common_header(const Samples& samples) {
  Markup header(samples.header);
  header = header.first(header.common_start(Markup(samples.answer)));
  const Markup lead(before(samples.call, sample::kName));
  return lead.empty() ? header : header.first(header.common_start(lead));
}

// How many units at the header's end are really the start of the reply (ReplyFormat::primer).
// Functionary's header ends with `>>>`, which also comes before each later call.
std::size_t primer_size(const Markup& header, const Samples& samples) {
  if (Markup(before(samples.call, sample::kName)).size() != header.size()) return 0;
  return header.common_end(Markup(between(samples.double_call, sample::kName, sample::kOtherName)));
}

// Finds the tags around reasoning. Leaves the default tags in `format` if the samples show none.
void derive_reasoning(const Samples& samples, const Markup& header, std::string_view source,
                      ReplyFormat& format) {
  // `opening` is what the generation header has after the common header, and `closing` is what
  // stands between the sample's reasoning and its answer or call.
  const Markup opening = Markup(samples.header).from(header.size());
  const bool with_answer = contains(samples.thought_answer, sample::kReasoning);
  const std::string& text = with_answer ? samples.thought_answer : samples.thought_call;
  const Markup closing(
      between(text, sample::kReasoning, with_answer ? sample::kContent : sample::kName));
  if (closing.empty() || !closing.is_tag(0)) {
    // A template that never renders reasoning may still open it in the generation header. If the
    // header ends in `<x>` and the source mentions `</x>`, those are the tags.
    const std::string close = opening.empty() ? "" : "</" + std::string(opening[0].substr(1));
    if (opening.size() != 1 || !contains(source, close)) return;
    format.opens = {opening.trimmed()};
    format.close = close;
    return;
  }

  // If the assistant's header comes again after the reasoning, then the reasoning is a message of
  // its own, and `close` runs through that header. Otherwise `close` is one tag.
  const Markup role = header.last(std::min<std::size_t>(2, header.size()));
  const std::size_t next_role = role.size() < 2 ? closing.size() : closing.find(role);
  format.close_divides = next_role < closing.size();
  const Markup close = closing.first(format.close_divides ? next_role + role.size() : 1);

  // The opening tag is what precedes the sample's reasoning, after the header. Failing that, it is
  // the end of the generation header, or else the last unit before the reasoning.
  const Markup lead(before(text, sample::kReasoning));
  Markup open = lead.from(lead.common_start(header));
  if (open.empty() && !opening.starts_with(close)) open = opening;
  if (open.empty() && !lead.empty()) open = lead.last(1);
  if (open.empty()) return;
  format.opens = {open.trimmed()};
  format.close = close.trimmed();
}

// Removes any of `parts` from the start of `markup`, in any order, until none is left there.
Markup strip(Markup markup, const Patterns& parts) {
  for (std::size_t size = 0; size != markup.size();) {
    size = markup.size();
    for (const std::string& text : parts) {
      if (const Markup part(text); markup.starts_with(part)) markup = markup.from(part.size());
    }
  }
  return markup;
}

// Finds the tag that some families put before the content, such as `<response>`. Only a family with
// such a tag is given closers: the tags that follow the content in both sample answers.
void derive_answer(const Samples& samples, const Markup& header, ReplyFormat& format) {
  const Markup lead(before(samples.answer, sample::kContent));
  const Markup answer = strip(lead.from(header.size()), {format.open(), format.close});
  if (answer.empty()) return;
  format.answers = {answer.trimmed()};
  const Markup end(after(samples.answer, sample::kContent));
  const std::size_t size =
      end.common_start(Markup(after(samples.earlier_answer, sample::kContent)));
  for (std::size_t i = 0; i < size && end.is_tag(i); ++i) format.closers.emplace_back(end[i]);
}

}  // namespace

ReplyFormat derive_format(const Samples& samples, std::string_view source) {
  ReplyFormat format;
  Markup header = common_header(samples);
  if (const std::size_t size = primer_size(header, samples); size > 0) {
    format.primer = header.last(size).trimmed();
    format.strays = {format.primer};
    header = header.without_last(size);
  }
  derive_reasoning(samples, header, source, format);
  derive_answer(samples, header, format);

  // The calls' lead is what precedes the first tool's name, less all the markup found so far.
  Patterns markup = format.closers;
  markup.insert(markup.end(), format.answers.begin(), format.answers.end());
  markup.insert(markup.end(), {format.open(), format.close});
  const Markup lead(before(samples.call, sample::kName));
  format.tools = derive_calls(samples, strip(lead.from(header.size()), markup));
  if (format.tools) {
    format.tools->follows_answer =
        !format.closers.empty() &&
        contains(lead.from(header.size()).text(), format.closers.front()) &&
        contains(lead.text(), format.answers.front());
    format.tools->anchored = format.close_divides && format.tools->openers.empty();
    // If the lead starts with the tag that ends an answer, that tag is markup even when no call
    // follows.
    const Markup end(after(samples.answer, sample::kContent));
    if (Markup(format.tools->lead()).common_start(end) > 0) format.closers.emplace_back(end[0]);
  }
  add_known_formats(source, format);
  return format;
}

}  // namespace reprise::chat
