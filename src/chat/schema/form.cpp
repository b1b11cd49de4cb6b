#include "chat/schema/form.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace reprise::chat {
namespace {

Shape union_of(std::vector<const Shape*> shapes) {
  std::ranges::sort(shapes);
  shapes.erase(std::ranges::unique(shapes).begin(), shapes.end());
  Shape all;
  for (const Shape* shape : shapes) all.insert(all.end(), shape->begin(), shape->end());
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

const Shape& any_value() {
  struct Anything {
    Shape shape{&form};
    Form form{.later_items = &shape, .other_keys = {{&shape, &shape}}};
  };
  static const Anything anything;
  return anything.shape;
}

Types types_of(const Shape& shape) {
  Types types = 0;
  for (const Form* form : shape) types |= form->types;
  return types;
}

Shape objects_of(const Shape& shape) {
  Shape objects;
  std::ranges::copy_if(shape, std::back_inserter(objects), &Form::allows_object);
  return objects;
}

Shape value_of(const Shape& objects, std::string_view key) {
  std::vector<const Shape*> values;
  for (const Form* object : objects) {
    if (const Property* named = object->property(key)) values.push_back(named->value);
  }
  return values.empty() ? other_value_of(objects) : union_of(std::move(values));
}

Shape other_value_of(const Shape& objects) {
  std::vector<const Shape*> values;
  for (const Form* object : objects) {
    for (const OtherKeys& other : object->other_keys) values.push_back(other.value);
  }
  return union_of(std::move(values));
}

Shape item_of(const Shape& shape, std::size_t index) {
  std::vector<const Shape*> items;
  for (const Form* form : shape) {
    if ((form->types & kArray) == 0) continue;
    items.push_back(index < form->first_items.size() ? form->first_items[index]
                                                     : form->later_items);
  }
  return union_of(std::move(items));
}

Shape any_item_of(const Shape& shape) {
  std::vector<const Shape*> items;
  for (const Form* form : shape) {
    if ((form->types & kArray) == 0) continue;
    items.insert(items.end(), form->first_items.begin(), form->first_items.end());
    items.push_back(form->later_items);
  }
  return union_of(std::move(items));
}

}  // namespace reprise::chat
