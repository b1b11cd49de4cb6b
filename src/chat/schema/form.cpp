#include "chat/schema/form.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace reprise::chat {
namespace {

// Joins the forms of `shapes`. A shape that is listed twice is taken once.
ValueShape union_of(std::vector<const ValueShape*> shapes) {
  std::ranges::sort(shapes);
  shapes.erase(std::ranges::unique(shapes).begin(), shapes.end());
  ValueShape all;
  for (const ValueShape* shape : shapes) all.insert(all.end(), shape->begin(), shape->end());
  return all;
}

}  // namespace

const Property* Form::property(std::string_view name) const {
  const auto found = std::ranges::lower_bound(properties, name, {}, &Property::name);
  return found != properties.end() && found->name == name ? &*found : nullptr;
}

bool Form::allows_object() const {
  const auto is_impossible = [](const Property& one) {
    return one.is_required && one.value->empty();
  };
  return (types & kObject) != 0 && std::ranges::none_of(properties, is_impossible);
}

const ValueShape& any_value() {
  // The items, keys and values of any value are again any value, so the form points to its own
  // shape.
  struct Anything {
    ValueShape shape{&form};
    Form form{.later_items = &shape, .other_keys = {{&shape, &shape}}};
  };
  static const Anything anything;
  return anything.shape;
}

Types types_of(const ValueShape& shape) {
  Types types = 0;
  for (const Form* form : shape) types |= form->types;
  return types;
}

ValueShape objects_of(const ValueShape& shape) {
  ValueShape objects;
  std::ranges::copy_if(shape, std::back_inserter(objects), &Form::allows_object);
  return objects;
}

ValueShape value_of(const ValueShape& objects, std::string_view key) {
  std::vector<const ValueShape*> values;
  for (const Form* object : objects) {
    if (const Property* named = object->property(key)) values.push_back(named->value);
  }
  return values.empty() ? other_value_of(objects) : union_of(std::move(values));
}

ValueShape other_value_of(const ValueShape& objects) {
  std::vector<const ValueShape*> values;
  for (const Form* object : objects) {
    for (const OtherKeys& other : object->other_keys) values.push_back(other.value);
  }
  return union_of(std::move(values));
}

ValueShape item_of(const ValueShape& shape, std::size_t index) {
  std::vector<const ValueShape*> items;
  for (const Form* form : shape) {
    if ((form->types & kArray) == 0) continue;
    items.push_back(index < form->first_items.size() ? form->first_items[index]
                                                     : form->later_items);
  }
  return union_of(std::move(items));
}

ValueShape any_item_of(const ValueShape& shape) {
  std::vector<const ValueShape*> items;
  for (const Form* form : shape) {
    if ((form->types & kArray) == 0) continue;
    items.insert(items.end(), form->first_items.begin(), form->first_items.end());
    items.push_back(form->later_items);
  }
  return union_of(std::move(items));
}

}  // namespace reprise::chat
