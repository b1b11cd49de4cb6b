#include "chat/grammar/literal_grammar.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <format>
#include <set>
#include <utility>

#include "chat/grammar/members_grammar.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr const char* kObjectStart = R"("{" INDENT?)";
constexpr const char* kObjectEnd = R"(INDENT? "}")";
constexpr const char* kArrayStart = R"("[" INDENT?)";
constexpr const char* kArrayEnd = R"(INDENT? "]")";
constexpr const char* kComma = R"(INDENT? "," INDENT?)";
constexpr const char* kColon = R"(INDENT? ":" INDENT?)";

// One character of a JSON string. An escaped surrogate must be half of a pair.
constexpr const char* kJsonCharacter =
    R"(/[^"\\\x00-\x1F\x7F]|\x7F|\\["\\\/bfnrt]|\\u([0-9a-cefA-CEF][0-9a-fA-F]{3})"
    R"(|[dD][0-7][0-9a-fA-F]{2}|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})/)";
constexpr const char* kDoubleQuoted = R"(/"([^"\\]|\\(?s:.))*"/)";
// As in LiteralParser, an apostrophe is part of the string unless one of `,:)]}` follows it.
constexpr const char* kSingleQuoted =
    R"(/'([^'\\]|('[ \t\r\n]*)*(\\(?s:.)|[^'\\ \t\r\n,:)\]}]))*('[ \t\r\n]*)+/)";
constexpr const char* kInteger = R"(/-?(0|[1-9][0-9]*)/)";
constexpr const char* kAnyNumber = R"(/-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-2]?[0-9]{1,2})?/)";
// llguidance allows no exponent in a number that has a bound, so these two put exponents back.
// kSmallPower (1e-5) is added if the bounds include all of 0 to 1, and kLargePower (1e5) if they
// include everything from 1 up.
constexpr const char* kSmallPower = R"(/[1-9](\.[0-9]+)?[eE]-0?[1-9][0-9]?/)";
constexpr const char* kLargePower = R"(/[1-9](\.[0-9]+)?[eE]\+?0?[1-9][0-9]?/)";

// An expression that repeats `expression` as often as `count` allows.
std::string repeated(const std::string& expression, CountRange count) {
  if (count.most == 0) return "";
  const bool is_bounded = count.most != CountRange::kUnbounded;
  return std::format("({}){{{},{}}}", expression, count.least,
                     is_bounded ? std::to_string(count.most) : "");
}

bool is_any_string(const Form& form) {
  return (form.types & kString) != 0 && form.constants.empty() && form.string_schema.empty() &&
         form.length.least == 0 && form.length.most == CountRange::kUnbounded;
}

// Whether LiteralParser would parse `key` correctly without quotes.
bool can_be_bare(const std::string& key) {
  return !key.empty() && trim(key) == key && key.find_first_of(":}") == key.npos &&
         !is_one_of(key.front(), "\"'<{[(]),");
}

}  // namespace

std::string bare_key(std::string_view ends) {
  std::string excluded = R"(<\n)";
  for (const char end : ends) excluded += std::format("\\x{:02x}", end);
  return std::format(R"(/[^\s"'{{}}\[\](),:={0}]([^{0}]{{0,126}}[^\s{0}])?/)", excluded);
}

LiteralGrammar::LiteralGrammar(Lark& lark, Notation notation, std::string quote_marker)
    : lark_(lark), notation_(notation), quote_marker_(std::move(quote_marker)) {}

std::string LiteralGrammar::value(const ValueShape& shape) {
  const auto [entry, is_new] = rules_.try_emplace(shape);
  if (!is_new) return entry->second;
  // A scalar's rule cannot refer to itself, so it is defined at once, and equal rules are shared.
  // Other rules need their name first.
  if (!shape.empty() && (types_of(shape) & (kArray | kObject)) == 0)
    return entry->second = lark_.rule(all_forms(shape));
  entry->second = lark_.new_name();
  lark_.define_queued(entry->second, [this, entry] { return all_forms(entry->first); });
  return entry->second;
}

std::string LiteralGrammar::all_forms(const ValueShape& shape) {
  std::vector<std::string> expressions;
  for (const Form* form : shape) {
    add_scalars(*form, expressions);
    if ((form->types & kArray) != 0) expressions.push_back(array(*form));
  }
  if (const ValueShape objects = objects_of(shape); !objects.empty())
    expressions.push_back(object_value(objects));
  std::erase(expressions, "");
  return expressions.empty() ? value(any_value()) : one_of(expressions);
}

void LiteralGrammar::add_scalars(const Form& form, std::vector<std::string>& expressions) {
  if (!form.constants.empty()) {
    expressions.push_back(constants(form, kString));
    expressions.push_back(constants(form, ~kString));
    return;
  }
  if ((form.types & kString) != 0) expressions.push_back(string(form));
  if ((form.types & kNumber) != 0) expressions.push_back(number(form));
  static const Form words{.constants = {{kBoolean, "true"}, {kBoolean, "false"}, {kNull, "null"}}};
  expressions.push_back(constants(words, form.types));
}

// A terminal for those constants of `form` that have one of `types`, or "" if there are none.
//
// A string between quote markers is a lazy terminal, which ends at its first closing marker. Once a
// lazy terminal has matched, the lexer drops every greedy one. So constant strings must be lazy
// too.
std::string LiteralGrammar::constants(const Form& form, Types types) {
  std::vector<std::string> all;
  for (const Constant& constant : form.constants) {
    if ((constant.type & types) != 0) all.push_back(spellings(constant));
  }
  if (all.empty()) return "";
  const bool has_quote_marker = notation_ == Notation::kQuoteMarker && types == kString;
  return has_quote_marker ? lark_.shortest(one_of(all)) : lark_.terminal(one_of(all));
}

// Only a string in JSON's quotes can be constrained to a length or a pattern. Between quote markers
// or single quotes, any text passes the grammar.
std::string LiteralGrammar::string(const Form& form) {
  if (notation_ == Notation::kQuoteMarker)
    return lark_.shortest(std::format("{0} ANY {0}", exactly(quote_marker_)));
  std::string json;
  if (!form.string_schema.empty()) {
    json = lark_.rule("%json " + form.string_schema);
  } else if (notation_ == Notation::kPython && is_any_string(form)) {
    json = lark_.terminal(kDoubleQuoted);
  } else {
    const std::string characters = repeated(lark_.terminal(kJsonCharacter), form.length);
    json = lark_.terminal(std::format(R"("\"" {} "\"")", characters));
  }
  return notation_ == Notation::kJson ? json : one_of({json, lark_.terminal(kSingleQuoted)});
}

std::string LiteralGrammar::number(const Form& form) {
  if (form.number_schema.empty()) return lark_.terminal(form.is_integer ? kInteger : kAnyNumber);
  std::vector<std::string> expressions{lark_.rule("%json " + form.number_schema)};
  if (!form.is_integer && !form.has_divisor) {
    if (form.minimum <= 0 && form.maximum >= 1) expressions.emplace_back(kSmallPower);
    if (form.minimum <= 1 && std::isinf(form.maximum)) expressions.emplace_back(kLargePower);
  }
  return one_of(expressions);
}

// An expression for the arrays of `form`, or "" if no array fits it.
std::string LiteralGrammar::array(const Form& form) {
  const std::string comma = lark_.terminal(kComma);
  const std::string close = lark_.terminal(kArrayEnd);
  const std::vector<const ValueShape*>& first = form.first_items;
  auto [least, most] = form.item_count;
  if (form.later_items->empty()) most = std::min(most, first.size());
  const auto impossible = std::ranges::find_if(first, &ValueShape::empty);
  if (impossible != first.end()) most = std::min<std::size_t>(most, impossible - first.begin());
  if (least > most) return "";

  // The first `listed` items get a rule each, and a repetition covers the later ones. Each rule
  // includes all that follows its item, so they are built from the last to the first.
  const std::size_t listed = std::min(most, std::max<std::size_t>(first.size(), 1));
  std::string rest = close;
  if (most > listed) {
    const CountRange later{least - std::min(least, listed),
                           most == CountRange::kUnbounded ? most : most - listed};
    rest = repeated(comma + " " + value(*form.later_items), later) + " " + close;
  }
  for (std::size_t i = listed; i-- > 0;) {
    const std::string item = value(i < first.size() ? *first[i] : *form.later_items);
    rest = lark_.rule(
        std::format("{} {} {}{}", i > 0 ? comma : "", item, rest, i < least ? "" : " | " + close));
  }
  return lark_.terminal(kArrayStart) + " " + rest;
}

// A key without quotes has no end of its own, so in kQuoteMarker the colon is part of the key's
// terminal. In the other notations it precedes the value.
std::string LiteralGrammar::object_value(const ValueShape& objects) {
  const std::string colon = lark_.terminal(kColon);
  const bool has_quote_marker = notation_ == Notation::kQuoteMarker;
  MemberSyntax syntax{.separator = {lark_.terminal(kComma)}, .end = {lark_.terminal(kObjectEnd)}};
  syntax.value = [&](const std::string*, const ValueShape& shape) {
    return MemberValue{(has_quote_marker ? "" : colon + " ") + value(shape)};
  };
  if (has_quote_marker) {
    syntax.key = [&](const std::string& name) {
      std::vector<std::string> all{quoted(name), exactly(nlohmann::json(name).dump())};
      if (can_be_bare(name)) all.push_back(exactly(name));
      return one_of(all) + " " + colon;
    };
    syntax.any_key = std::format(R"(({0} | {1} /[^<]*/ {1} | /"[^"\\\n]*"/) {2})", bare_key(":}"),
                                 exactly(quote_marker_), colon);
  } else {
    syntax.key = [this](const std::string& name) { return quoted(name); };
    syntax.any_key = string(*any_value().front());
    syntax.constrained_key = [this](const ValueShape& key) { return constrained_key(key); };
  }
  return lark_.terminal(kObjectStart) + " " + either_members_grammar(lark_, objects, syntax);
}

// An expression for the keys that `key` allows, or "" if it allows any string.
std::string LiteralGrammar::constrained_key(const ValueShape& key) {
  std::vector<std::string> expressions;
  for (const Form* form : key) {
    if (is_any_string(*form)) return "";
    if ((form->types & kString) == 0) continue;
    expressions.push_back(form->constants.empty() ? string(*form) : constants(*form, kString));
  }
  return one_of(expressions);
}

// An expression for all the ways in which templates and models write the string `text`: with or
// without escapes for `/` and for characters outside ASCII, and in Python's single quotes.
std::string LiteralGrammar::quoted(const std::string& text) const {
  if (notation_ == Notation::kQuoteMarker) return exactly(quote_marker_ + text + quote_marker_);
  const nlohmann::json value = text;
  const std::string json = value.dump();
  std::set<std::string> texts{json, value.dump(-1, ' ', /*ensure_ascii=*/true),
                              replace_all(json, "/", "\\/")};
  if (notation_ == Notation::kPython) {
    const std::string inside = replace_all(json.substr(1, json.size() - 2), "\\\"", "\"");
    texts.insert("'" + replace_all(inside, "'", "\\'") + "'");
    if (!contains(text, "\\")) texts.insert("'" + text + "'");
  }
  std::vector<std::string> expressions(texts.size());
  std::ranges::transform(texts, expressions.begin(), exactly);
  return one_of(expressions);
}

// An expression for the ways to write a constant. 1.0 may also be 1, and true may be True outside
// JSON.
std::string LiteralGrammar::spellings(const Constant& constant) const {
  const std::string& text = constant.text;
  if (constant.type == kString) return quoted(text);
  std::vector<std::string> expressions{exactly(text)};
  if (constant.type == kNumber) {
    if (text.ends_with(".0")) expressions.push_back(exactly(text.substr(0, text.size() - 2)));
  } else if (notation_ != Notation::kJson) {
    expressions.push_back(exactly(text == "null" ? "None" : text == "true" ? "True" : "False"));
  }
  return one_of(expressions);
}

}  // namespace reprise::chat
