#include "chat/grammar/arguments_grammar.h"

#include <algorithm>
#include <format>
#include <functional>
#include <string_view>
#include <vector>

#include "chat/text.h"

namespace reprise::chat {
namespace {

Notation notation_of(const ToolFormat& format) {
  if (!format.quote.empty()) return Notation::kQuoteMarker;
  return format.values == ValueSyntax::kLiteral || format.prints_python ? Notation::kPython
                                                                        : Notation::kJson;
}

}  // namespace

ArgumentsGrammar::ArgumentsGrammar(Lark& lark, const ToolFormat& format)
    : lark_(lark), format_(format), literals_(lark, notation_of(format), format.quote) {}

std::string ArgumentsGrammar::arguments(const ValueShape& objects) {
  const std::string end = loose_terminal(format_.after_arguments);
  if (format_.values == ValueSyntax::kJson)
    return "WS? " + literals_.object_value(objects) + " " + end;

  MemberSyntax syntax = argument_syntax();
  syntax.first = loose_terminal({format_.before_key});
  syntax.separator[0] = loose_terminal({format_.between_arguments + format_.before_key});
  syntax.end[0] = end;
  if (format_.values == ValueSyntax::kLiteral)
    return either_members_grammar(lark_, objects, syntax);
  if (format_.values == ValueSyntax::kRaw) {
    // An unquoted string has no end of its own, so one terminal takes the string, `value_end` and
    // the markup `next` that follows. As in RawValueParser, `value_end` counts only before a
    // separator or the end of the arguments. `other` is whichever of those two is not `next`.
    const auto value_until = [&](const std::string& next, const std::string& other) {
      return lark_.shortest(std::format("(ANY & ~(ANY {0} {1} ANY)) {0} {2}",
                                        loosely(trim(format_.value_end)), other, next));
    };
    syntax.separator[1] = value_until(syntax.separator[0], end);
    syntax.end[1] = value_until(end, syntax.separator[0]);
  }
  // The objects of a union are merged here. If they were alternatives, and one had raw text where
  // another had a number, the lexer would follow the text and force that object's keys on the
  // model.
  return members_grammar(lark_, objects, syntax);
}

// The syntax of keys and values, without separators. A key has no closing quote, so the format's
// `after_key` is part of the key's terminal.
MemberSyntax ArgumentsGrammar::argument_syntax() {
  const std::string after_key = " " + lark_.pattern_terminal(format_.after_key);
  std::string ends = "\"" + std::string(trim(format_.after_key).substr(0, 1));
  if (format_.values == ValueSyntax::kLiteral)
    ends += trim(format_.after_arguments[0]).substr(0, 1);
  return {.key = [after_key](const std::string& name) { return exactly(name) + after_key; },
          .any_key = bare_key(ends) + after_key,
          .value = std::bind_front(&ArgumentsGrammar::argument_value, this)};
}

// A terminal for any of `patterns`, or "" if they are blank. It allows white space before the
// markup, because models generate some even where their templates have none.
std::string ArgumentsGrammar::loose_terminal(Patterns patterns) {
  if (trim(patterns.front()).empty()) return "";
  for (std::string& pattern : patterns) pattern.insert(0, " ");
  return lark_.terminal(any_of(patterns));
}

MemberValue ArgumentsGrammar::argument_value(const std::string* name, const ValueShape& shape) {
  if (format_.values == ValueSyntax::kLiteral) return {literals_.value(shape)};
  const std::string_view tag = trim(format_.value_end);
  const std::string end = loosely(name == nullptr ? tag : with_name(tag, *name));
  if (format_.values == ValueSyntax::kNested) return {nested(shape, end)};
  const std::string value = raw(shape, end);
  return {value, /*is_open=*/value.empty()};
}

// An expression for an unquoted value of `shape`, followed by `end`. Returns "" if the value may be
// any text, and the caller must then decide where it ends.
std::string ArgumentsGrammar::raw(const ValueShape& shape, const std::string& end) {
  const Types types = types_of(shape);
  if ((types & kString) == 0) {
    std::vector<std::string> forms{literals_.value(shape)};
    // Some templates show the model booleans and null as Python prints them.
    if ((types & kBoolean) != 0) forms.emplace_back(R"("True" | "False")");
    if ((types & kNull) != 0) forms.emplace_back(R"("None")");
    return "WS? " + one_of(forms) + " " + lark_.terminal("WS? " + end);
  }
  std::vector<std::string> values;
  if ((types & kNull) != 0) values.emplace_back(R"("null" | "None")");
  if ((types & kBoolean) != 0) values.emplace_back(R"("True" | "False")");
  for (const Form* form : shape) {
    if (form->constants.empty() && form->types != kNull) return "";
    for (const Constant& constant : form->constants) {
      values.push_back(exactly(constant.text));
      if (!format_.wrap_open.empty())
        values.push_back(exactly(format_.wrap_open + constant.text + format_.wrap_close));
    }
  }
  const std::string padding = format_.padding.empty() ? "" : exactly(format_.padding) + "? ";
  return lark_.shortest(padding + one_of(values) + " " + padding + end);
}

// The name of a rule for a ValueSyntax::kNested value of `shape`, followed by `end`. The name is
// recorded before the rule is built, since a schema may refer to itself.
std::string ArgumentsGrammar::nested(const ValueShape& shape, const std::string& end) {
  const auto [entry, is_new] = nested_rules_.try_emplace({shape, end});
  if (!is_new) return entry->second;
  entry->second = lark_.new_name();
  lark_.define_queued(entry->second, [this, entry] {
    return nested_forms(entry->first.first, entry->first.second);
  });
  return entry->second;
}

// The body of that rule, with an alternative each for objects, arrays and scalars.
std::string ArgumentsGrammar::nested_forms(const ValueShape& shape, const std::string& end) {
  std::vector<std::string> forms;
  const std::string before_key = lark_.pattern_terminal(format_.before_key);
  MemberSyntax syntax = argument_syntax();
  if (const ValueShape objects = objects_of(shape); !objects.empty()) {
    syntax.first = syntax.separator[0] = before_key;
    syntax.end[0] = lark_.terminal(end);
    forms.push_back(members_grammar(lark_, objects, syntax));
  }
  const Types types = types_of(shape);
  if ((types & kArray) != 0) {
    // The number of items, and which item has which schema, are checked only in the finished reply.
    forms.push_back(std::format(
        "({} {} {})* {}", before_key, lark_.terminal(syntax.key(format_.item)),
        argument_value(&format_.item, any_item_of(shape)).expression, lark_.terminal(end)));
  }
  ValueShape scalars = shape;
  std::erase_if(scalars, [](const Form* form) { return (form->types & ~(kObject | kArray)) == 0; });
  if (!scalars.empty()) {
    const std::string value = raw(scalars, end);
    forms.push_back(value.empty()
                        ? lark_.shortest(std::format("(ANY & ~(ANY {} ANY)) {}", before_key, end))
                        : value);
  }
  return forms.empty() ? nested(any_value(), end) : one_of(forms);
}

}  // namespace reprise::chat
