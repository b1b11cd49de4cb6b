#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace reprise::chat {

// A JSON Schema in the normal form that rust/src/normalize.rs describes, and the expansion of its
// allOf, anyOf, oneOf and if. One thread may use it at a time.
class NormalSchema {
 public:
  using SchemaNode = nlohmann::json;
  // Schemas that a value must all satisfy.
  using Conjunction = std::set<const SchemaNode*>;

  explicit NormalSchema(const std::string& text);

  // Why the schema that it was made from is wrong in itself, or empty.
  const std::string& fault() const;
  const SchemaNode* root() const;
  // The schema that a subschema refers to.
  const SchemaNode* resolve(const SchemaNode& subschema) const;

  // A valid value satisfies one of the results. In each, only the members' other keywords are left
  // to apply. Unions that would multiply into too many results are left out, which allows more.
  std::vector<Conjunction> branches(const Conjunction& schemas);

  // Counts work that is done on the schema. False once there has been too much: references let a
  // small schema stand for a huge one.
  bool spend(std::size_t steps);

 private:
  struct PartialBranch;

  bool add_to_branch(const SchemaNode* schema, PartialBranch& branch) const;

  SchemaNode document_;
  std::vector<const SchemaNode*> definitions_;
  std::size_t steps_ = 0;
};

}  // namespace reprise::chat
