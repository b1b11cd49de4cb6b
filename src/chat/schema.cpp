#include "chat/schema.h"

#include <nlohmann/json.hpp>

#include <map>
#include <set>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Null for a reference that leads nowhere in `root`.
const Json* follow(const Json& reference, const Json& root) {
  if (!reference.is_string() || !reference.get_ref<const std::string&>().starts_with('#'))
    return {};
  try {
    return &root.at(Json::json_pointer(reference.get<std::string>().substr(1)));
  } catch (const Json::exception&) {
    return nullptr;
  }
}

Types type_named(const Json& name) {
  static const std::map<std::string, Types> types{
      {"string", kString}, {"number", kNumber}, {"integer", kNumber}, {"boolean", kBoolean},
      {"null", kNull},     {"array", kArray},   {"object", kObject}};
  const auto found = name.is_string() ? types.find(name.get<std::string>()) : types.end();
  return found == types.end() ? kAnyType : found->second;
}

Types own_types(const Json& schema) {
  Types types = 0;
  for (const Json* value : listed_values(schema)) types |= type_named(value->type_name());
  if (types != 0) return types;
  for (const Json& name : keyword(schema, "type")) types |= type_named(name);
  if (types == 0) return kAnyType;
  return keyword(schema, "nullable") == true ? types | kNull : types;
}

}  // namespace

const Json& keyword(const Json& schema, const char* name) {
  static const Json absent;
  const auto found = schema.find(name);
  return found == schema.end() ? absent : *found;
}

std::vector<const Json*> alternatives(const Json& schema, const Json& root) {
  std::vector<const Json*> found;
  std::set<const Json*> seen;
  for (std::vector open{&schema}; !open.empty();) {
    const Json* one = open.back();
    open.pop_back();
    if (!seen.insert(one).second) continue;
    const std::size_t before = open.size();
    if (!one->contains("type")) {
      if (const Json* target = follow(keyword(*one, "$ref"), root)) open.push_back(target);
      for (const char* name : {"anyOf", "oneOf"}) {
        for (const Json& other : keyword(*one, name)) open.push_back(&other);
      }
      // Pydantic wraps a reference this way to give it a description.
      if (const Json& all = keyword(*one, "allOf"); all.size() == 1) open.push_back(&all.front());
    }
    if (open.size() == before) found.push_back(one);
  }
  return found;
}

std::vector<const Json*> listed_values(const Json& schema) {
  if (schema.contains("const")) return {&schema["const"]};
  std::vector<const Json*> values;
  for (const Json& value : keyword(schema, "enum")) values.push_back(&value);
  return values;
}

Types types_of(const Json& schema, const Json& root) {
  Types types = 0;
  for (const Json* one : alternatives(schema, root)) types |= own_types(*one);
  return types == 0 ? kAnyType : types;
}

std::string standalone(const Json& schema, const Json& root) {
  std::string text = schema.dump();
  if (&schema != &root && schema.is_object() && contains(text, "$ref")) {
    Json whole = schema;
    for (const char* name : {"$defs", "definitions"}) {
      if (root.contains(name)) whole[name] = root[name];
    }
    text = whole.dump();
  }
  return text;
}

}  // namespace reprise::chat
