#include "chat/format/derive_format.h"

#include <algorithm>

#include "chat/format/derive_calls.h"
#include "chat/format/known_formats.h"
#include "chat/format/markup.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// What opens every kind of reply.
Markup common_header(const Samples& samples) {
  Markup header(samples.header);
  header = header.first(header.common_start(Markup(samples.answer)));
  const Markup lead(before(samples.call, sample::kName));
  return lead.empty() ? header : header.first(header.common_start(lead));
}

// Functionary's header ends with the marks that also part its calls.
std::size_t primer_size(const Markup& header, const Samples& samples) {
  if (Markup(before(samples.call, sample::kName)).size() != header.size()) return 0;
  return header.common_end(Markup(between(samples.double_call, sample::kName, sample::kOtherName)));
}

void derive_reasoning(const Samples& samples, const Markup& header, std::string_view source,
                      ReplyFormat& format) {
  const Markup opening = Markup(samples.header).from(header.size());
  const bool with_answer = contains(samples.thought_answer, sample::kReasoning);
  const std::string& text = with_answer ? samples.thought_answer : samples.thought_call;
  const Markup closing(
      between(text, sample::kReasoning, with_answer ? sample::kContent : sample::kName));
  if (closing.empty() || !closing.is_tag(0)) {
    // A template that drops all reasoning may still open it.
    const std::string close = opening.empty() ? "" : "</" + std::string(opening[0].substr(1));
    if (opening.size() != 1 || !contains(source, close)) return;
    format.opens = {opening.trimmed()};
    format.close = close;
    return;
  }

  const Markup role = header.last(std::min<std::size_t>(2, header.size()));
  const std::size_t next_role = role.size() < 2 ? closing.size() : closing.find(role);
  format.close_divides = next_role < closing.size();
  const Markup close = closing.first(format.close_divides ? next_role + role.size() : 1);

  const Markup lead(before(text, sample::kReasoning));
  Markup open = lead.from(lead.common_start(header));
  if (open.empty() && !opening.starts_with(close)) open = opening;
  if (open.empty() && !lead.empty()) open = lead.last(1);
  if (open.empty()) return;
  format.opens = {open.trimmed()};
  format.close = close.trimmed();
}

// `markup` without those of `parts` that it starts with, in any order.
Markup strip(Markup markup, const Patterns& parts) {
  for (std::size_t size = 0; size != markup.size();) {
    size = markup.size();
    for (const std::string& text : parts) {
      if (const Markup part(text); markup.starts_with(part)) markup = markup.from(part.size());
    }
  }
  return markup;
}

// Content that has a tag before it has some after it too.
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
    const Markup end(after(samples.answer, sample::kContent));
    if (Markup(format.tools->lead()).common_start(end) > 0) format.closers.emplace_back(end[0]);
  }
  add_known_formats(source, format);
  return format;
}

}  // namespace reprise::chat
