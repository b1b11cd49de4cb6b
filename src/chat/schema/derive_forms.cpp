#include "chat/schema/derive_forms.h"

#include <reprise_rust.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "chat/keyword.h"
#include "chat/schema/normal_schema.h"

namespace reprise::chat {
namespace {

using SchemaNode = NormalSchema::SchemaNode;
using Conjunction = NormalSchema::Conjunction;

// The largest bound on a length or a count that the grammar enforces. Each count up to the bound
// costs a state in llguidance's lexer or a rule in its parser. Larger bounds are left to the
// validator, which checks the finished reply.
constexpr std::size_t kLargestBound = 4096;
// A trial asks llguidance which keywords of a string or a number it can enforce. One may take some
// milliseconds, so their number and size are limited.
constexpr std::size_t kMostTrials = 256;
constexpr std::size_t kMostKeywordsInTrial = 12;

Types type_named(const std::string& name) {
  static const std::map<std::string, Types> types{
      {"string", kString}, {"number", kNumber}, {"integer", kNumber}, {"boolean", kBoolean},
      {"null", kNull},     {"array", kArray},   {"object", kObject}};
  return types.at(name);
}

// Narrows `form` to the types that all of `schemas` allow.
void add_types(const Conjunction& schemas, Form& form) {
  for (const SchemaNode* schema : schemas) {
    const SchemaNode& names = keyword(*schema, "type");
    Types types = names.empty() ? kAnyType : 0;
    for (const SchemaNode& name : names) types |= type_named(name);
    form.types &= types;
    // A list of types without "number" leaves only integers among the numbers, if any.
    form.is_integer |= !names.empty() && std::ranges::count(names, "number") == 0;
  }
}

// The values that every `enum` and `const` in `schemas` allows, or nothing if there is no such
// keyword.
std::optional<std::set<SchemaNode>> listed_values(const Conjunction& schemas) {
  std::optional<std::set<SchemaNode>> listed;
  const auto narrow = [&](std::set<SchemaNode> values) {
    if (listed)
      std::erase_if(values, [&](const SchemaNode& value) { return !listed->contains(value); });
    listed = std::move(values);
  };
  for (const SchemaNode* schema : schemas) {
    if (schema->contains("const")) narrow({schema->at("const")});
    if (schema->contains("enum")) narrow(schema->at("enum").get<std::set<SchemaNode>>());
  }
  return listed;
}

// The range that all of `schemas` allow under the two keywords, without bounds above kLargestBound.
// A contradictory range is returned as it is, for the caller to notice.
CountRange count_range(const Conjunction& schemas, const char* least, const char* most) {
  CountRange range;
  for (const SchemaNode* schema : schemas) {
    range.least = std::max(range.least, schema->value(least, std::size_t{0}));
    range.most = std::min(range.most, schema->value(most, CountRange::kUnbounded));
  }
  if (range.least > range.most) return range;
  return {range.least > kLargestBound ? 0 : range.least,
          range.most > kLargestBound ? CountRange::kUnbounded : range.most};
}

// Returns the first kMostKeywordsInTrial occurrences of these keywords, each as a schema of its
// own:
// [{"minimum": 1}, {"maximum": 9}].
SchemaNode single_keywords(const Conjunction& schemas, std::initializer_list<const char*> names) {
  SchemaNode found = SchemaNode::array();
  for (const SchemaNode* schema : schemas) {
    for (const char* name : names) {
      if (schema->contains(name) && found.size() < kMostKeywordsInTrial)
        found.push_back({{name, schema->at(name)}});
    }
  }
  return found;
}

// Builds one FormGraph. Each distinct conjunction, which is a set of schemas that a value must all
// satisfy, becomes one shape. So a recursive schema becomes a cycle.
class FormBuilder {
 public:
  explicit FormBuilder(NormalSchema& schema) : schema_(schema) {}

  // Shapes are filled from a queue and not by recursion, since references can form a chain of any
  // length.
  FormGraph build() {
    graph_.root = shape_of({schema_.root()});
    for (; !unfilled_.empty(); unfilled_.pop_front()) {
      const auto& [schemas, shape] = *unfilled_.front();
      *shape = schema_.spend(1) ? forms_of(schemas) : any_value();
    }
    return std::move(graph_);
  }

 private:
  // Returns the shape for `schemas`. A new shape is still empty, and is queued for build() to fill.
  const ValueShape* shape_of(Conjunction schemas) {
    std::erase_if(schemas, [](const SchemaNode* one) { return one->empty() || *one == true; });
    if (schemas.empty()) return &any_value();
    const auto [entry, is_new] = shapes_.try_emplace(std::move(schemas));
    if (is_new) {
      entry->second = &graph_.shapes.emplace_back();
      unfilled_.emplace_back(entry);
    }
    return entry->second;
  }

  // The subschema that each of `schemas` has under the keyword `name`.
  Conjunction all_under(const Conjunction& schemas, const char* name) const {
    Conjunction found;
    for (const SchemaNode* schema : schemas) found.insert(schema_.resolve(keyword(*schema, name)));
    return found;
  }

  // Makes a form for each branch of the unions in `schemas`.
  ValueShape forms_of(const Conjunction& schemas) {
    ValueShape shape;
    Form scalars{.types = 0};  // collects the scalar constants of all branches
    for (const Conjunction& branch : schema_.branches(schemas)) {
      Form form;
      add_types(branch, form);
      if (const std::optional<std::set<SchemaNode>> listed = listed_values(branch)) {
        if (!schema_.spend(listed->size())) return any_value();
        add_listed(*listed, form.types, shape, scalars);
        continue;
      }
      if ((form.types & kString) != 0) add_strings(branch, form);
      if ((form.types & kNumber) != 0) add_numbers(branch, form);
      if ((form.types & kArray) != 0 && !add_arrays(branch, form)) return any_value();
      if ((form.types & kObject) != 0 && !add_objects(branch, form)) return any_value();
      if (form.types != 0) shape.push_back(&graph_.forms.emplace_back(std::move(form)));
    }
    if (scalars.types != 0) shape.push_back(&graph_.forms.emplace_back(std::move(scalars)));
    return shape;
  }

  // Adds the values of an `enum` or `const` that have an allowed type. Each array or object becomes
  // a form of its own in `shape`, and the other values join `scalars`.
  void add_listed(const std::set<SchemaNode>& listed, Types allowed, ValueShape& shape,
                  Form& scalars) {
    for (const SchemaNode& value : listed) {
      if ((type_named(value.type_name()) & allowed) == 0) continue;
      if (value.is_structured()) {
        shape.push_back(exactly(value));
      } else {
        add_constant(value, scalars);
      }
    }
  }

  static void add_constant(const SchemaNode& scalar, Form& form) {
    const Types type = type_named(scalar.type_name());
    form.types |= type;
    form.constants.push_back(
        {type, scalar.is_string() ? scalar.get<std::string>() : scalar.dump()});
  }

  // A form that allows only `value`. Its `later_items` is a shape with no forms, so an array can
  // have no further items.
  const Form* exactly(const SchemaNode& value) {
    schema_.spend(1);
    Form form{.types = type_named(value.type_name()), .later_items = &graph_.shapes.emplace_back()};
    if (!value.is_structured()) {
      add_constant(value, form);
      return &graph_.forms.emplace_back(std::move(form));
    }
    for (const auto& [key, part] : value.items()) {
      const ValueShape* shape = &graph_.shapes.emplace_back(ValueShape{exactly(part)});
      if (value.is_array()) form.first_items.push_back(shape);
      if (value.is_object()) form.properties.push_back({key, shape, /*is_required=*/true});
    }
    form.item_count.least = form.first_items.size();
    return &graph_.forms.emplace_back(std::move(form));
  }

  void add_strings(const Conjunction& schemas, Form& form) {
    form.length = count_range(schemas, "minLength", "maxLength");
    if (form.length.least > form.length.most) form.types &= ~kString;
    SchemaNode keywords = single_keywords(schemas, {"pattern", "format"});
    if (keywords.empty()) return;
    if (form.length.least > 0) keywords.push_back({{"minLength", form.length.least}});
    if (form.length.most <= kLargestBound) keywords.push_back({{"maxLength", form.length.most}});
    const std::optional<std::string> enforced = try_keywords("string", std::move(keywords));
    form.string_schema = enforced.value_or("");
    if (!enforced) form.types &= ~kString;
  }

  void add_numbers(const Conjunction& schemas, Form& form) {
    SchemaNode keywords = single_keywords(
        schemas, {"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"});
    if (keywords.empty()) return;
    for (const SchemaNode& one : keywords) {
      const std::string& name = one.begin().key();
      const double value = one.front();
      if (name.ends_with("inimum")) form.minimum = std::max(form.minimum, value);
      if (name.ends_with("aximum")) form.maximum = std::min(form.maximum, value);
      form.has_divisor |= name == "multipleOf";
    }
    const std::optional<std::string> enforced =
        try_keywords(form.is_integer ? "integer" : "number", std::move(keywords));
    form.number_schema = enforced.value_or("");
    if (!enforced) form.types &= ~kNumber;
  }

  // Returns a schema with those of `keywords` that llguidance can enforce, or "" if it can enforce
  // none or the trials are used up. Returns nothing if no value satisfies the keywords.
  std::optional<std::string> try_keywords(const char* type, SchemaNode keywords) {
    const std::string schema = SchemaNode{{"type", type}, {"allOf", std::move(keywords)}}.dump();
    if (const auto known = trials_.find(schema); known != trials_.end()) return known->second;
    if (trials_.size() == kMostTrials) return "";
    std::string answer;
    const bool is_possible = reprise_schema_loosen(rust::borrow(schema), rust::sink_to(answer));
    if (!is_possible) rust::throw_if_out_of_memory(answer);
    return trials_[schema] = is_possible ? std::optional(answer) : std::nullopt;
  }

  // This function and the next two return false if the bound on work has been reached.
  bool add_arrays(const Conjunction& schemas, Form& form) {
    form.item_count = count_range(schemas, "minItems", "maxItems");
    if (form.item_count.least > form.item_count.most) form.types &= ~kArray;
    std::size_t count = 0;
    for (const SchemaNode* one : schemas)
      count = std::max(count, keyword(*one, "prefixItems").size());
    if (!schema_.spend(count * schemas.size())) return false;
    for (std::size_t i = 0; i < count; ++i) {
      Conjunction item;
      for (const SchemaNode* schema : schemas) {
        const SchemaNode& prefix = keyword(*schema, "prefixItems");
        item.insert(schema_.resolve(i < prefix.size() ? prefix[i] : keyword(*schema, "items")));
      }
      form.first_items.push_back(shape_of(std::move(item)));
    }
    form.later_items = shape_of(all_under(schemas, "items"));
    return true;
  }

  bool add_objects(const Conjunction& schemas, Form& form) {
    form.key_count = count_range(schemas, "minProperties", "maxProperties");
    std::map<std::string, bool> is_required;
    for (const SchemaNode* schema : schemas) {
      for (const auto& named : keyword(*schema, "properties").items()) is_required[named.key()];
      for (const SchemaNode& name : keyword(*schema, "required")) is_required[name] = true;
    }
    if (!schema_.spend(is_required.size() * schemas.size())) return false;
    for (const auto& [name, required] : is_required) {
      Conjunction value;
      for (const SchemaNode* schema : schemas) {
        const SchemaNode& named = keyword(keyword(*schema, "properties"), name);
        // `additionalProperties` applies only to names that match no pattern, and matching them is
        // left to the validator.
        if (named.is_null() && schema->contains("patternProperties")) continue;
        value.insert(
            schema_.resolve(named.is_null() ? keyword(*schema, "additionalProperties") : named));
      }
      form.properties.push_back({name, shape_of(std::move(value)), required});
    }
    return add_other_keys(schemas, form);
  }

  // Adds the keys that are not named properties. Only the `patternProperties` of the first schema
  // that has any are followed. Later schemas with patterns are left out, with their
  // `additionalProperties`.
  bool add_other_keys(Conjunction schemas, Form& form) {
    const Conjunction key = all_under(schemas, "propertyNames");
    const auto has_patterns = [](const SchemaNode* one) {
      return one->contains("patternProperties");
    };
    const auto first = std::ranges::find_if(schemas, has_patterns);
    const SchemaNode no_schema;
    const SchemaNode& patterned = first == schemas.end() ? no_schema : **first;
    std::erase_if(schemas, has_patterns);
    const Conjunction value = all_under(schemas, "additionalProperties");
    const auto with = [this](Conjunction some, const SchemaNode& more) {
      if (!more.is_null()) some.insert(schema_.resolve(more));
      return shape_of(std::move(some));
    };
    const SchemaNode& patterns = keyword(patterned, "patternProperties");
    if (!schema_.spend(patterns.size() * (schemas.size() + 1))) return false;
    for (const auto& [pattern, schema] : patterns.items()) {
      const SchemaNode& matching = key_patterns_.emplace_back(SchemaNode{{"pattern", pattern}});
      form.other_keys.push_back({with(key, matching), with(value, schema)});
    }
    form.other_keys.push_back(
        {shape_of(key), with(value, keyword(patterned, "additionalProperties"))});
    return true;
  }

  using Shapes = std::map<Conjunction, ValueShape*>;

  NormalSchema& schema_;
  FormGraph graph_;
  Shapes shapes_;
  std::deque<Shapes::const_iterator> unfilled_;
  std::deque<SchemaNode> key_patterns_;  // schemas for keys, which conjunctions point to
  std::map<std::string, std::optional<std::string>> trials_;  // try_keywords(), by its input
};

}  // namespace

FormGraph derive_forms(NormalSchema& schema) {
  return FormBuilder(schema).build();
}

}  // namespace reprise::chat
