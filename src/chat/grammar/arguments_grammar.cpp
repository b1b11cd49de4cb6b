#include "chat/grammar/arguments_grammar.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "chat/grammar/schema.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kMostTracked = 64;  // the bits of a rule's parameter
constexpr int kDeepest = 32;              // references can make a chain of any length
constexpr const char* kBareKey = R"(/[^\s:=,<>(){}\[\]"']+/)";
// As in LiteralReader, an apostrophe is part of the string unless one of ,:)]} follows it.
constexpr const char* kPythonString =
    R"(/"([^"\\]|\\(?s:.))*"/ | )"
    R"(/'([^'\\]|('[ \t\r\n]*)*(\\(?s:.)|[^'\\ \t\r\n,:)\]}]))*('[ \t\r\n]*)+/)";

// An object's members in some syntax.
struct MemberSyntax {
  std::function<std::string(const std::string& name)> key;
  std::string any_key;
  std::function<std::string(const std::string& key, const Json& schema)> member;
  std::string separator;
};

class ArgumentsBuilder {
 public:
  ArgumentsBuilder(Lark& lark, const ToolFormat& format, const Json& root)
      : lark_(lark), format_(format), root_(root) {}

  std::string arguments() {
    if (format_.values == Values::kJson) {
      Json object = root_.is_object() ? root_ : Json::object();
      object["type"] = "object";
      return json(object, R"(%json {"type": "object"})");
    }
    const auto member = [&](const std::string& key, const Json& schema) {
      const std::string value = format_.values == Values::kRaw ? raw(schema) : literal(schema);
      return std::format("{} {} {} {}", lark_.glue(format_.before_key), key,
                         lark_.glue(format_.after_key), value);
    };
    return members(root_, {exactly, kBareKey, member, lark_.glue(format_.between_arguments)});
  }

 private:
  std::string json(const Json& schema, const std::string& otherwise) {
    std::string reason;
    const std::string name = lark_.json(schema, root_, reason);
    return name.empty() ? lark_.rule(otherwise) : name;
  }

  // Models write keys in an order of their own, so a rule's parameter has a bit for each that has
  // been written, the required ones first.
  std::string members(const Json& schema, const MemberSyntax& syntax) {
    const Json& properties = keyword(schema, "properties");
    std::set<std::string_view> required;
    for (const Json& name : keyword(schema, "required")) {
      if (name.is_string()) required.insert(name.get_ref<const std::string&>());
    }
    std::vector<std::string> known;
    std::size_t needed = 0;
    if (properties.is_object()) {
      for (const auto& [name, property] : properties.items()) {
        known.insert(required.contains(name) ? known.begin() + needed++ : known.end(),
                     lark_.rule(syntax.member(syntax.key(name), property)));
      }
    }
    const std::size_t tracked = std::min(known.size(), kMostTracked);
    const Json& others = keyword(schema, "additionalProperties");
    if (others.is_null() ? !properties.is_object() : others != false) {
      known.push_back(lark_.rule(syntax.member(syntax.any_key, others)));
    }

    const std::string more = lark_.new_name();
    std::vector<std::string> firsts;
    std::string body = R"("")";
    if (needed > 0) body += std::format(" %if is_ones([0:{}])", std::min(needed, tracked));
    for (std::size_t i = 0; i < known.size(); ++i) {
      firsts.push_back(std::format("{} {}::{:#x}", known[i], more, i < tracked ? 1ULL << i : 0));
      body += std::format("\n | {} {} {}::", syntax.separator, known[i], more);
      body += i < tracked ? std::format("set_bit({0}) %if bit_clear({0})", i) : "_";
    }
    if (known.empty()) return "";
    if (tracked == 0) return std::format("({0} ({1} {0})*)?", known.front(), syntax.separator);
    lark_.define(more + "::_", body);
    return one_of(firsts) + (needed == 0 ? "?" : "");
  }

  std::string raw(const Json& schema) {
    const std::string end = one_of(format_.value_ends, exactly);
    const std::string lead = format_.value_lead.empty() ? "" : exactly(format_.value_lead) + "? ";
    std::string any = lark_.shortest("ANY " + end);
    const Types types = types_of(schema, root_);
    if ((types & kString) == 0) {
      std::vector<std::string> forms{json(schema, "%json {}")};
      // Some templates show the model these as Python prints them.
      if ((types & kBoolean) != 0) forms.emplace_back(R"("True" | "False")");
      if ((types & kNull) != 0) forms.emplace_back(R"("None")");
      return lead + one_of(forms) + " " + end;
    }
    std::vector<std::string> values;
    for (const Json* one : alternatives(schema, root_)) {
      if (types_of(*one, root_) == kNull) {
        values.emplace_back(R"("null" | "None")");
        continue;
      }
      if (listed_values(*one).empty()) return any;
      for (const Json* value : listed_values(*one)) {
        values.push_back(exactly(value->is_string() ? value->get<std::string>() : value->dump()));
      }
    }
    return values.empty() ? any : lark_.shortest(lead + one_of(values) + " " + end);
  }

  std::string literal(const Json& given) {
    const Json& schema = given.is_object() && depth_ < kDeepest ? given : anything_;
    const auto [entry, is_new] = literals_.try_emplace(&schema);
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
      const auto key = [&](const std::string& name) {
        return python ? quoted(name) : exactly(name);
      };
      const auto member = [&](const std::string& name, const Json& value) {
        return name + " " + lark_.glue(": ") + " " + literal(value);
      };
      const std::string inside =
          members(schema, {key, python ? any_string() : kBareKey, member, comma});
      forms.push_back(R"("{" WS? )" + inside + " " + lark_.glue(" }"));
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
  std::map<const Json*, std::string> literals_;
  int depth_ = 0;
};

}  // namespace

std::string arguments_grammar(Lark& lark, const ToolFormat& format, const Json& parameters) {
  return ArgumentsBuilder(lark, format, parameters).arguments();
}

}  // namespace reprise::chat
