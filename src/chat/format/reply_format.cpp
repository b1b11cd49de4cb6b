#include "chat/format/reply_format.h"

#include <algorithm>
#include <initializer_list>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Joins all the patterns with spaces, without their wildcards.
std::string joined(std::initializer_list<Patterns> lists) {
  std::string all;
  for (const Patterns& list : lists) {
    for (const std::string& pattern : list) all += fill_wildcards(pattern, " ", " ") + ' ';
  }
  return all;
}

std::string example_call(const ToolFormat& format) {
  const std::string arguments = format.values == ValueSyntax::kJson
                                    ? "{…}"
                                    : format.before_key + "KEY" + format.after_key + "VALUE" +
                                          fill_wildcards(format.value_end, "", "KEY");
  return fill_wildcards(format.lead() + "NAME" + format.after_name.front() + arguments +
                            format.after_arguments.front() + format.after_calls,
                        "…", "NAME");
}

}  // namespace

std::optional<ReasoningFormat> reasoning_format_named(std::string_view name) {
  if (name == "auto" || name == "deepseek") return ReasoningFormat::kApart;
  if (name == "none") return ReasoningFormat::kInline;
  return name == "deepseek-legacy" ? std::optional(ReasoningFormat::kBoth) : std::nullopt;
}

bool ReplyFormat::opens_reasoning(std::string_view prompt) const {
  return trim_end(prompt).ends_with(open());
}

std::string ReplyFormat::all_markers(bool with_calls) const {
  std::string all = joined({opens, answers, closers, strays, {close}});
  if (!with_calls || !tools) return all;
  const ToolFormat& calls = *tools;
  return all + joined({calls.openers,
                       calls.bare_leads,
                       calls.after_name,
                       calls.after_arguments,
                       {calls.lead(), calls.next, calls.after_calls, calls.before_key,
                        calls.after_key, calls.value_end, calls.quote, calls.between_arguments,
                        calls.wrap_open, calls.wrap_close}});
}

std::string ReplyFormat::describe() const {
  std::string line = is_only_assumed ? "no reasoning" : "reasoning as " + open() + "…" + close;
  line += ", and ";
  line += tools ? "tool calls as " + example_call(*tools) : "no tool calls";
  // Removes line breaks and any wildcards, which are all control characters.
  std::erase_if(line, [](char c) { return static_cast<unsigned char>(c) < ' '; });
  return line;
}

}  // namespace reprise::chat
