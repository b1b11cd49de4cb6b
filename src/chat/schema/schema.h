#pragma once

#include <cstddef>
#include <string>

#include "chat/schema/derive_forms.h"

namespace reprise::chat {

// A client's JSON Schema, ready for the grammar, the parser and the check of a finished reply. A
// keyword whose value has the wrong type counts as absent. It never changes, so any thread may use
// it.
class Schema {
 public:
  // Allows any value.
  Schema() = default;
  // Takes the schema as JSON. It takes milliseconds, so requests get theirs from a SchemaCache.
  explicit Schema(const std::string& text);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  // Why the schema is wrong in itself, or empty. The part that is wrong allows any value.
  const std::string& fault() const { return fault_; }
  const ValueShape& shape() const { return *forms_.root; }
  // The objects that it allows, as a tool's arguments. If there are none, every object.
  const ValueShape& arguments() const { return objects_.empty() ? any_value() : objects_; }
  bool allows_object() const { return !objects_.empty(); }

  // How the JSON text `value` breaks the schema, or empty if it does not.
  std::string violation(const std::string& value) const;

  // An estimate of its memory.
  std::size_t bytes() const;

 private:
  std::string normal_text_ = "true";
  std::string fault_;
  FormGraph forms_;
  ValueShape objects_ = any_value();
};

}  // namespace reprise::chat
