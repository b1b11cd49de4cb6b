// A JSON Schema reduced to what the grammar and the parser need, without references or combinators.
// For example, {"anyOf": [{"type": "integer"}, {"enum": ["a", "b"]}]} becomes a shape of two forms:
// one for integers, and one with two constants.
//
// A shape may allow more than its schema does, but never less. A validator checks the finished
// reply against the whole schema.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "chat/schema/types.h"

namespace reprise::chat {

struct Form;

// A union of forms: a value fits the shape if it fits any one of them. An empty shape allows
// nothing.
using ValueShape = std::vector<const Form*>;

// A scalar value from `enum` or `const`.
struct Constant {
  Types type = kString;
  std::string text;  // a string's own characters, or else the value as JSON
};

struct CountRange {
  static constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();

  std::size_t least = 0;
  std::size_t most = kUnbounded;
};

struct Property {
  std::string name;
  const ValueShape* value = nullptr;
  bool is_required = false;
};

// The keys that an object may have beside its named properties, and the values of those keys.
struct OtherKeys {
  const ValueShape* key = nullptr;
  const ValueShape* value = nullptr;
};

// One branch of a schema. Each group of fields applies only to values of its own type. The Schema
// that made a form owns it and all that it points to.
struct Form {
  Types types = kAnyType;
  std::vector<Constant> constants;  // if there are any, no other value is allowed

  CountRange length;          // of a string, in characters
  std::string string_schema;  // for llguidance, if a pattern or a format applies

  bool is_integer = false;
  std::string number_schema;  // for llguidance, if a bound or a divisor applies
  double minimum = -std::numeric_limits<double>::infinity();
  double maximum = std::numeric_limits<double>::infinity();
  bool has_divisor = false;

  std::vector<const ValueShape*> first_items;  // an array's leading items, by position
  const ValueShape* later_items = nullptr;     // all its other items
  CountRange item_count;

  std::vector<Property> properties;  // sorted by name
  std::vector<OtherKeys> other_keys;
  CountRange key_count;

  // Returns null if there is no property of that name.
  const Property* property(std::string_view name) const;
  // Whether `types` has kObject, and every required property can have some value.
  bool allows_object() const;
};

// The shape that allows every JSON value.
const ValueShape& any_value();

Types types_of(const ValueShape& shape);

// The forms of `shape` that allow an object.
ValueShape objects_of(const ValueShape& shape);

// The shape of the value of `key` in any of `objects`. If some of them name the key as a property,
// only those count, since a model that generates one branch's key means that branch.
ValueShape value_of(const ValueShape& objects, std::string_view key);
// The shape of the value of a key that none of `objects` names.
ValueShape other_value_of(const ValueShape& objects);
// The shape of the item at `index` in any of the arrays of `shape`.
ValueShape item_of(const ValueShape& shape, std::size_t index);
// The shape of an item at any index in any of the arrays of `shape`.
ValueShape any_item_of(const ValueShape& shape);

}  // namespace reprise::chat
