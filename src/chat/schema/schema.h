#pragma once

#include <cstddef>
#include <string>

#include "chat/schema/derive_forms.h"

namespace reprise::chat {

// A client's JSON Schema, compiled for three uses: the reply's grammar, the parsing of unquoted
// arguments, and the check of the finished reply. A keyword whose value has the wrong type is
// ignored.
//
// SchemaCache and the requests that use it share it. It is immutable, so any thread may use it.
class Schema {
 public:
  // Allows any value.
  Schema() = default;
  // Compiles the JSON `text`. That takes milliseconds, so requests get their schemas from a
  // SchemaCache. Throws an Error if the text cannot be used at all.
  explicit Schema(const std::string& text);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  // Why the schema is malformed, or "" if it is not. The malformed part allows any value.
  const std::string& fault() const { return fault_; }
  const ValueShape& shape() const { return *forms_.root; }
  // The objects that the schema allows as a tool's arguments. If it allows none, any object will
  // do.
  const ValueShape& arguments() const { return objects_.empty() ? any_value() : objects_; }
  bool allows_object() const { return !objects_.empty(); }

  // Returns how the JSON text `value` breaks the schema, or "" if it is valid.
  std::string violation(const std::string& value) const;

  // An estimate of the memory that this object holds.
  std::size_t bytes() const;

 private:
  std::string normal_text_ = "true";
  std::string fault_;
  FormGraph forms_;
  ValueShape objects_ = any_value();
};

}  // namespace reprise::chat
