// Each function here takes the text between two known words of a sample (see samples.h), and
// assigns it to fields of ToolFormat. Sizes count the units of a Markup: tags, words and
// punctuation characters. The examples are from this sample call in Qwen's format:
//
//   <tool_call>\n<function=zqfirst>\n<parameter=zqkeya>\nzqvaluea\n</parameter>\n
//   <parameter=zqkeyb>\nzqvalueb\n</parameter>\n</function>\n</tool_call><|im_end|>\n
#include "chat/format/derive_calls.h"

#include <algorithm>
#include <string>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Turns a piece of a sample into a pattern. Ids, names, keys and indices differ from call to call,
// so they become wildcards.
Markup generalise(std::string_view piece) {
  std::string text(piece);
  const auto replace = [&](std::string_view word, char wildcard) {
    text = replace_all(std::move(text), word, {&wildcard, 1});
  };
  for (const char* id : {sample::kId, sample::kOtherId}) replace(id, kAnyWord);
  for (const char* name : {sample::kName, sample::kOtherName, sample::kKey, sample::kOtherKey}) {
    replace(name, kSameName);
  }
  // A digit that stands alone is a call's index.
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_apart = (i == 0 || !is_word_character(text[i - 1])) &&
                          (i + 1 == text.size() || !is_word_character(text[i + 1]));
    if (is_apart && is_one_of(text[i], "012")) text[i] = kAnyWord;
  }
  return Markup(text);
}

// The number of units up to and including the first tag, or all of them if there is no tag. A
// closing `}` or `)` at the very start counts as that tag.
std::size_t units_through_first_tag(const Markup& markup) {
  if (markup.empty() || is_one_of(markup[0].front(), "})")) return markup.empty() ? 0 : 1;
  std::size_t size = 0;
  while (size < markup.size() && !markup.is_tag(size)) ++size;
  return std::min(size + 1, markup.size());
}

// For arguments that are one JSON object. Returns how many units after the last value's text still
// belong to the arguments: the closing quote and brace.
std::size_t derive_json(const Samples& samples, ToolFormat& format) {
  const std::string_view gap = between(samples.call, sample::kName, sample::kKey);
  format.after_name = {generalise(gap.substr(0, gap.rfind('{'))).text()};
  return Markup("\"}").size();
}

// Takes the markup between a key and a string value, and between a key and a number. The two may
// differ in one word that states the type, as in `text="yes">` and `text="no">`. That word then
// becomes a wildcard in `after_key`, and `after_string_key` keeps the form for strings.
void derive_after_key(const std::string& of_string, const std::string& of_number,
                      ToolFormat& format) {
  format.after_key = trim_end(of_string);
  if (of_string == of_number) return;
  const auto is_word = [](char c) { return is_word_character(c); };
  const auto differs = std::ranges::mismatch(format.after_key, of_number).in1;
  const auto end = std::find_if_not(differs, format.after_key.end(), is_word);
  format.after_string_key = format.after_key;
  format.after_key.replace(differs, end, 1, kAnyWord);
}

// For values without quotes. Finds the padding around a value, any wrapper such as CDATA, and the
// way in which arrays are written.
void derive_raw_values(const Samples& samples, ToolFormat& format) {
  const std::string of_string =
      generalise(between(samples.call, sample::kKey, sample::kValue)).text();
  const std::string of_number =
      generalise(between(samples.number_call, sample::kKey, std::to_string(sample::kNumber)))
          .text();
  derive_after_key(of_string, of_number, format);
  format.padding = of_string.substr(trim_end(of_string).size());

  const std::string_view wrapped = between(samples.markup_call, sample::kKey, sample::kMarkupValue);
  if (wrapped.starts_with(of_string) && wrapped.size() > of_string.size()) {
    format.wrap_open = wrapped.substr(of_string.size());
    format.wrap_close = between(samples.markup_call, sample::kMarkupValue, trim(format.value_end));
  }

  const std::string_view in_array = between(samples.array_call, sample::kKey, sample::kValue);
  format.prints_python = in_array.ends_with('\'');
  format.item = between(after(in_array, format.after_key), format.before_key, format.after_key);
  format.values = format.item.empty() ? ValueSyntax::kRaw : ValueSyntax::kNested;
}

// For arguments that are written one by one. Returns how many units after the last value's text
// still belong to that value: its closing quote, or `value_end`.
std::size_t derive_arguments(const Samples& samples, ToolFormat& format) {
  const Markup to_first = generalise(between(samples.call, sample::kName, sample::kKey));
  const Markup to_second = generalise(between(samples.call, sample::kValue, sample::kOtherKey));
  // What comes before both keys is `before_key`: `\n<parameter=`.
  const std::size_t key_size = to_first.common_end(to_second);
  format.before_key = to_first.last(key_size).text();
  format.after_name = {to_first.without_last(key_size).text()};
  const Markup separator = to_second.without_last(key_size);

  const std::string_view of_string = between(samples.call, sample::kKey, sample::kValue);
  const std::string_view of_number =
      between(samples.number_call, sample::kKey, std::to_string(sample::kNumber));
  // If a string has something more before it than a number has, that is a quote, and the values are
  // literals as in `zqkeya='zqvaluea'`.
  if (of_string.starts_with(of_number) && of_string != of_number) {
    const Markup quote(of_string.substr(of_number.size()));
    format.values = ValueSyntax::kLiteral;
    format.after_key = std::string(of_number) + ' ';
    format.between_arguments = separator.from(quote.size()).text() + ' ';
    if (quote.text() != "'" && quote.text() != "\"") format.quote = quote.text();
    return quote.size();
  }
  // What comes after both values is `value_end`: `\n</parameter>`.
  const std::size_t end_size =
      separator.common_start(generalise(after(samples.call, sample::kOtherValue)));
  format.value_end = separator.first(end_size).text();
  format.between_arguments = separator.from(end_size).trimmed();
  derive_raw_values(samples, format);
  return end_size;
}

// `end` is all that the template renders after the last call's arguments, and `next` is what it
// renders between two calls. Returns how many units of `end` the model generates as text. The rest
// closes the turn, like `<|im_end|>`, and is recognised by also following a plain answer.
std::size_t generated_size(const Markup& end, const Markup& next, const Samples& samples) {
  const Markup answer_end(after(samples.answer, sample::kContent));
  // Some templates close an answer only when another message follows it.
  if (answer_end.empty()) {
    const Markup later(after(samples.earlier_answer, sample::kContent));
    return later.empty() ? end.size() : end.find(later.first(1));
  }
  const std::size_t size = std::min(end.size() - end.common_end(answer_end), end.find(answer_end));
  if (size < end.size() || end.empty()) return size;
  // A turn with calls may end in a tag that answers lack, like Gemma's `<|tool_response>`. A last
  // tag that does not also stand between two calls is taken for such an end.
  return end.is_tag(size - 1) && next.find(end.last(1)) == next.size() ? size - 1 : size;
}

// A template may render an id that the model never generates. For a pattern such as `, "id":
// "WORD"}`, this returns both the pattern and the same without that member.
Patterns with_optional_id(const Markup& pattern) {
  const std::string text = pattern.text();
  const std::size_t id = text.find(std::string{'"', kAnyWord, '"'});
  const std::size_t member = id == text.npos ? id : text.rfind(',', id);
  if (member == text.npos) return {text};
  return {text, text.substr(0, member) + text.substr(id + 3)};
}

// Divides the markup after a call's arguments into `after_arguments`, `next`, `after_calls` and
// `turn_end`. The first `tail` units after the last value still belong to the arguments.
void derive_ends(const Samples& samples, std::size_t tail, ToolFormat& format) {
  const std::string_view second = after(samples.double_call, sample::kOtherName);
  const Markup end =
      generalise(after(second.empty() ? samples.call : second, sample::kOtherValue)).from(tail);
  const Markup next =
      generalise(between(samples.double_call, sample::kOtherValue, sample::kOtherName)).from(tail);
  const Markup generated = end.first(generated_size(end, next, samples));

  // `own` follows every call, whether or not another comes. `after_arguments` takes as little of it
  // as will do, so that a call is complete whatever the model generates next: up to the first tag
  // or closing brace, but enough to differ from the start of another argument.
  const Markup own = next.empty() ? generated : generated.first(generated.common_start(next));
  std::size_t size = units_through_first_tag(own);
  if (const std::size_t brace = own.find(Markup("}")); brace < size) size = brace + 1;
  size = std::max(size, own.common_start(Markup(format.before_key)) + 1);
  size = std::min(size, own.size());
  format.after_arguments = with_optional_id(own.first(size));
  format.next = next.from(size).text();
  format.after_calls = generated.from(size).text();
  format.turn_end = trim_start(end.from(generated.size()).text());
}

// Splits `lead` into the opener, `<tool_call>`, and `before_name`, `\n<function=`. A lead without a
// tag becomes a bare lead, which is one that prose could also contain.
void derive_leads(const Markup& lead, const Markup& answer_end, ToolFormat& format) {
  std::size_t size = lead.starts_with(Markup("{")) ? lead.size() : units_through_first_tag(lead);
  // A tag that also ends a plain answer does not announce a call, so the opener takes the next tag
  // too.
  if (answer_end.starts_with(lead.first(size))) size += units_through_first_tag(lead.from(size));
  if (!lead.is_tag(size - 1)) {
    format.bare_leads = {std::string(trim_start(lead.text()))};
    return;
  }
  format.openers = {lead.first(size).trimmed()};
  format.before_name = lead.from(size).text();
  // Models sometimes leave out the opener when the rest of the lead is markup as well.
  const std::string bare(trim_start(format.before_name));
  if (bare.starts_with('<') || bare.starts_with('{')) format.bare_leads = {bare};
}

}  // namespace

std::optional<ToolFormat> derive_calls(const Samples& samples, const Markup& lead) {
  const std::string_view arguments = between(samples.call, sample::kName, sample::kOtherValue);
  if (lead.empty() || arguments.empty()) return std::nullopt;
  ToolFormat format;
  derive_leads(generalise(lead.text()), Markup(after(samples.answer, sample::kContent)), format);
  const Markup after_key(between(arguments, sample::kKey, sample::kValue));
  const bool is_json = after_key.size() == 3 && after_key.starts_with(Markup("\":\""));
  const std::size_t tail =
      is_json ? derive_json(samples, format) : derive_arguments(samples, format);
  derive_ends(samples, tail, format);
  return format;
}

}  // namespace reprise::chat
