#include "chat/grammar/arguments_grammar.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/schema.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kMostTracked = 64;  // the bits of a rule's parameter
constexpr int kDeepest = 32;              // references can make a chain of any length
constexpr const char* kBareKey = R"(/[^\s:=,<>(){}\[\]"']+/)";
// As in LiteralReader, an apostrophe is part of the string unless one of ,:)]} follows it.
constexpr const char* kPythonString =
    R"(/"([^"\\]|\\(?s:.))*"/ | )"
    R"(/'([^'\\]|('[ \t\r\n]*)*(\\(?s:.)|[^'\\ \t\r\n,:)\]}]))*('[ \t\r\n]*)+/)";

struct Member {
  std::string rule;
  bool is_open = false;  // it lacks its value, which the lexer takes along with what follows
};

// An object's members in some syntax, through its end. Each pair has the usual expression, and the
// one after an open member.
struct MemberSyntax {
  // An empty key is any.
  std::function<Member(const std::string& key, const Json& schema)> member;
  std::string first;  // before the first member
  std::array<std::string, 2> separator;
  std::array<std::string, 2> end;
};

class ArgumentsBuilder {
 public:
  ArgumentsBuilder(Lark& lark, const ToolFormat& format, const Json& root)
      : lark_(lark), format_(format), root_(root) {}

  std::string arguments() {
    const std::string end = trim(format_.after_arguments.front()).empty()
                                ? ""
                                : loose_terminal(format_.after_arguments);
    if (format_.values == Values::kJson) {
      Json object = root_.is_object() ? root_ : Json::object();
      object["type"] = "object";
      return "WS? " + json(object, R"(%json {"type": "object"})") + " " + end;
    }
    const std::string first = loose_terminal({format_.before_key});
    const std::string separator = loose_terminal({format_.between_arguments + format_.before_key});
    MemberSyntax syntax{.member = std::bind_front(&ArgumentsBuilder::argument, this),
                        .first = first,
                        .separator = {separator},
                        .end = {end}};
    if (format_.values == Values::kRaw) {
      // As in RawValueReader, a value's end counts only before what can follow a value.
      const auto value_until = [&](const std::string& next, const std::string& other) {
        return lark_.shortest(std::format("(ANY & ~(ANY {0} {1} ANY)) {0} {2}",
                                          loosely(trim(format_.value_end)), other, next));
      };
      syntax.separator[1] = value_until(separator, end);
      syntax.end[1] = value_until(end, separator);
    }
    return members(root_, syntax);
  }

 private:
  // Models put white space before markup where their templates have none.
  std::string loose_terminal(Patterns patterns) {
    if (trim(patterns.front()).empty()) return "";
    for (std::string& pattern : patterns) pattern.insert(0, " ");
    return lark_.terminal(any_of(patterns));
  }

  Member argument(const std::string& key, const Json& schema) {
    const std::string start =
        (key.empty() ? kBareKey : exactly(key)) + " " + lark_.glue(format_.after_key) + " ";
    if (format_.values == Values::kLiteral) return {start + literal(schema)};
    const std::string_view tag = trim(format_.value_end);
    const std::string end = loosely(key.empty() ? tag : with_name(tag, key));
    if (format_.values == Values::kNested) return {start + nested(schema, end)};
    const std::string value = raw(schema, end);
    return {start + value, value.empty()};
  }

  std::string json(const Json& schema, const std::string& otherwise) {
    std::string reason;
    const std::string name = lark_.json(schema, root_, reason);
    return name.empty() ? lark_.rule(otherwise) : name;
  }

  // The required ones come first. Returns how many they are.
  static std::size_t add_properties(const Json& schema, const MemberSyntax& syntax,
                                    std::vector<Member>& known) {
    const Json& properties = keyword(schema, "properties");
    if (!properties.is_object()) return 0;
    std::set<std::string_view> required;
    for (const Json& name : keyword(schema, "required")) {
      if (name.is_string()) required.insert(name.get_ref<const std::string&>());
    }
    std::size_t needed = 0;
    for (const auto& [name, property] : properties.items()) {
      known.insert(required.contains(name) ? known.begin() + needed++ : known.end(),
                   syntax.member(name, property));
    }
    return needed;
  }

  struct Counts {
    std::size_t needed;
    std::size_t tracked;
    std::size_t all;
  };

  // The end if all needed members are written, or the `next` one.
  static std::string after_member(const MemberSyntax& syntax, std::size_t open,
                                  const std::string& next, Counts counts) {
    const std::string has_needed = std::format("is_ones([0:{}])", counts.needed);
    const std::string has_all = std::format("is_ones([0:{}])", counts.tracked);
    const bool is_closed = counts.all == counts.tracked;
    const std::string& end = syntax.end.at(open);
    const std::string& separator = syntax.separator.at(open);
    std::string body = end + (counts.needed > 0 ? " %if " + has_needed : "");
    body += std::format("\n | {} {}", separator, next);
    if (is_closed) body += std::format(" %if not({})", has_all);
    // Markup that is refused after an open value would become its text. ArgumentReader::read_end
    // takes these two detours.
    if (open == 1 && counts.needed > 0) {
      body += std::format("\n | {} {} {} %if not({})", end, syntax.separator[0], next, has_needed);
    }
    if (open == 1 && is_closed) {
      body += std::format("\n | {} {} %if {}", separator, syntax.end[0], has_all);
    }
    return body;
  }

  // Models write keys in an order of their own, so a rule's parameter has a bit for each that has
  // been written.
  std::string members(const Json& schema, const MemberSyntax& syntax) {
    std::vector<Member> known;
    const std::size_t needed = add_properties(schema, syntax, known);
    const std::size_t tracked = std::min(known.size(), kMostTracked);
    const Json& others = keyword(schema, "additionalProperties");
    if (others.is_null() ? !keyword(schema, "properties").is_object() : others != false) {
      known.push_back(syntax.member("", others));
    }
    if (known.empty()) return syntax.end[0];
    for (Member& member : known) member.rule = lark_.rule(member.rule);

    const std::array more{lark_.new_name(), lark_.new_name()};
    const std::string bits = tracked == 0 ? "" : "::_";
    const auto then = [&](std::size_t i, const std::string& written) {
      return std::format("{} {}{}", known[i].rule, more.at(known[i].is_open ? 1 : 0),
                         tracked == 0 ? "" : "::" + written);
    };
    const std::string next = lark_.new_name() + bits;
    std::string unwritten;
    for (std::size_t i = 0; i < known.size(); ++i) {
      unwritten += i == 0 ? "" : "\n | ";
      unwritten += then(i, i < tracked ? std::format("set_bit({0}) %if bit_clear({0})", i) : "_");
    }
    lark_.define(next, unwritten);
    const Counts counts{
        .needed = std::min(needed, tracked), .tracked = tracked, .all = known.size()};
    for (const std::size_t open : {0, 1}) {
      if (std::ranges::count(known, open == 1, &Member::is_open) == 0) continue;
      lark_.define(more.at(open) + bits, after_member(syntax, open, next, counts));
    }
    std::vector<std::string> firsts;
    firsts.reserve(known.size());
    for (std::size_t i = 0; i < known.size(); ++i) {
      firsts.push_back(then(i, std::format("{:#x}", i < tracked ? 1ULL << i : 0)));
    }
    return std::format("({} {}{})", syntax.first, one_of(firsts),
                       needed == 0 ? " | " + syntax.end[0] : "");
  }

  // Through its `end`. Empty if it may be any text.
  std::string raw(const Json& schema, const std::string& end) {
    const std::string lead = format_.padding.empty() ? "" : exactly(format_.padding) + "? ";
    const Types types = types_of(schema, root_);
    if ((types & kString) == 0) {
      std::vector<std::string> forms{json(schema, "%json {}")};
      // Some templates show the model these as Python prints them.
      if ((types & kBoolean) != 0) forms.emplace_back(R"("True" | "False")");
      if ((types & kNull) != 0) forms.emplace_back(R"("None")");
      return lead + one_of(forms) + " " + lark_.terminal(lead + end);
    }
    std::vector<std::string> values;
    for (const Json* one : alternatives(schema, root_)) {
      if (types_of(*one, root_) == kNull) {
        values.emplace_back(R"("null" | "None")");
        continue;
      }
      if (listed_values(*one).empty()) return "";
      for (const Json* value : listed_values(*one)) {
        const std::string text = value->is_string() ? value->get<std::string>() : value->dump();
        values.push_back(exactly(text));
        if (!format_.wrap_open.empty()) {
          values.push_back(exactly(format_.wrap_open + text + format_.wrap_close));
        }
      }
    }
    if (values.empty()) return "";
    return lark_.shortest(lead + one_of(values) + " " + lead + end);
  }

  // Through its `end`.
  std::string nested(const Json& given, const std::string& end) {
    const Json& schema = given.is_object() && depth_ < kDeepest ? given : anything_;
    const auto [entry, is_new] = values_.try_emplace({&schema, end});
    if (!is_new) return entry->second;
    entry->second = lark_.new_name();
    ++depth_;
    std::vector<std::string> forms;
    const std::string before_key = lark_.glue(format_.before_key);
    for (const Json* one : alternatives(schema, root_)) {
      const Types types = types_of(*one, root_);
      if ((types & kObject) != 0) {
        forms.push_back(members(*one, {std::bind_front(&ArgumentsBuilder::argument, this),
                                       before_key,
                                       {before_key},
                                       {lark_.terminal(end)}}));
      }
      if ((types & kArray) != 0) {
        forms.push_back(std::format("({} {})* {}", before_key,
                                    argument(format_.item, keyword(*one, "items")).rule,
                                    lark_.terminal(end)));
      }
      if ((types & ~(kObject | kArray)) == 0) continue;
      forms.push_back(raw(*one, end));
      if (forms.back().empty()) {
        forms.back() = lark_.shortest(std::format("(ANY & ~(ANY {} ANY)) {}", before_key, end));
      }
    }
    if (forms.empty()) forms.push_back(nested(anything_, end));
    --depth_;
    lark_.define(entry->second, one_of(forms));
    return entry->second;
  }

  std::string literal(const Json& given) {
    const Json& schema = given.is_object() && depth_ < kDeepest ? given : anything_;
    const auto [entry, is_new] = values_.try_emplace({&schema, ""});
    if (!is_new) return entry->second;
    entry->second = lark_.new_name();
    ++depth_;
    std::vector<std::string> forms;
    for (const Json* one : alternatives(schema, root_)) add_literals(*one, forms);
    if (forms.empty()) add_literals(anything_, forms);
    --depth_;
    lark_.define(entry->second, one_of(forms));
    return entry->second;
  }

  void add_literals(const Json& schema, std::vector<std::string>& forms) {
    const bool python = format_.quote.empty();
    const Types types = types_of(schema, root_);
    if ((types & kString) != 0) forms.push_back(strings(schema));
    if ((types & kNumber) != 0) forms.push_back(number(schema));
    if ((types & kBoolean) != 0) {
      forms.emplace_back(python ? R"("True" | "False" | "true" | "false")" : R"("true" | "false")");
    }
    if ((types & kNull) != 0) forms.emplace_back(R"("None" | "null")");
    const std::string comma = lark_.glue(", ");
    if ((types & kArray) != 0) {
      forms.push_back(std::format(R"("[" WS? ({0} ({1} {0})*)? {2})",
                                  literal(keyword(schema, "items")), comma, lark_.glue(" ]")));
    }
    if ((types & kObject) != 0) {
      const auto member = [&](const std::string& name, const Json& value) {
        const std::string any_key = python ? any_string() : kBareKey;
        const std::string key = name.empty() ? any_key : python ? quoted(name) : exactly(name);
        return Member{key + " " + lark_.glue(": ") + " " + literal(value)};
      };
      forms.push_back(R"("{" WS? )" + members(schema, {member, "", {comma}, {lark_.glue(" }")}}));
    }
  }

  std::string number(const Json& schema) {
    Json bounded{{"type", keyword(schema, "type") == "integer" ? "integer" : "number"}};
    for (const char* name : {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
                             "multipleOf", "enum", "const"}) {
      if (schema.contains(name)) bounded[name] = schema[name];
    }
    return json(bounded, R"(%json {"type": "number"})");
  }

  std::string strings(const Json& schema) {
    std::vector<std::string> values;
    for (const Json* value : listed_values(schema)) {
      if (value->is_string()) values.push_back(quoted(value->get<std::string>()));
    }
    return values.empty() ? any_string() : one_of(values);
  }

  std::string any_string() {
    if (format_.quote.empty()) return lark_.terminal(kPythonString);
    return lark_.shortest(std::format("{0} ANY {0}", exactly(format_.quote)));
  }

  std::string quoted(const std::string& text) const {
    if (!format_.quote.empty()) return exactly(std::format("{0}{1}{0}", format_.quote, text));
    const std::string doubled = Json(text).dump();
    if (doubled.find_first_of("\\'") != std::string::npos) return exactly(doubled);
    return one_of({exactly(doubled), exactly("'" + text + "'")});
  }

  Lark& lark_;
  const ToolFormat& format_;
  const Json& root_;
  const Json anything_ = Json::object();
  std::map<std::pair<const Json*, std::string>, std::string> values_;  // rules, by schema and end
  int depth_ = 0;
};

}  // namespace

std::string arguments_grammar(Lark& lark, const ToolFormat& format, const Json& parameters) {
  return ArgumentsBuilder(lark, format, parameters).arguments();
}

}  // namespace reprise::chat
