#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace reprise::chat {

// A JSON Schema in the normal form that rust/src/normalize.rs describes: every subschema is `true`,
// `false` or a reference to a numbered definition. This class follows the references, and expands
// allOf, anyOf, oneOf and `if` into plain branches for derive_forms().
//
// It lives only while a Schema is constructed, and is not thread-safe.
class NormalSchema {
 public:
  using SchemaNode = nlohmann::json;
  // Schemas that a value must all satisfy. They point into this object.
  using Conjunction = std::set<const SchemaNode*>;

  explicit NormalSchema(const std::string& text);

  // Why the client's schema was malformed, or "" if it was not.
  const std::string& fault() const;
  const SchemaNode* root() const;
  // Returns the definition that `subschema` refers to, or `subschema` itself if it is no reference.
  const SchemaNode* resolve(const SchemaNode& subschema) const;

  // Expands `schemas` into alternatives, of which a valid value satisfies at least one. For
  // example, A with anyOf [B, C] gives {A, B} and {A, C}. The caller then applies only the members'
  // other keywords. A union that would multiply into too many alternatives is ignored, which allows
  // more values and never fewer.
  std::vector<Conjunction> branches(const Conjunction& schemas);

  // Counts `steps` of work on this schema, and returns false once the total is over the limit. The
  // limit is needed because references let a small schema stand for a huge one.
  bool spend(std::size_t steps);

 private:
  struct PartialBranch;

  bool add_to_branch(const SchemaNode* schema, PartialBranch& branch) const;

  SchemaNode document_;
  std::vector<const SchemaNode*> definitions_;
  std::size_t steps_ = 0;
};

}  // namespace reprise::chat
