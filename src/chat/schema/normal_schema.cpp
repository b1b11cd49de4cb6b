#include "chat/schema/normal_schema.h"

#include <utility>

#include "chat/keyword.h"

namespace reprise::chat {
namespace {

using SchemaNode = NormalSchema::SchemaNode;

constexpr std::size_t kMostSteps = 400'000;  // the limit for spend()
// Unions that apply together multiply. One that would take the product above this is ignored.
constexpr std::size_t kLargestProduct = 64;

}  // namespace

// An alternative that is still being expanded.
struct NormalSchema::PartialBranch {
  struct Union {
    std::vector<const SchemaNode*> options;
    std::size_t copies = 1;  // the product of the sizes of the unions expanded before this
  };

  Conjunction members;
  std::vector<Union> unions;  // the members' unions that have not been expanded yet
};

NormalSchema::NormalSchema(const std::string& text) : document_(SchemaNode::parse(text)) {
  const SchemaNode& definitions = document_.at("$defs");
  for (std::size_t i = 0; i < definitions.size(); ++i)
    definitions_.push_back(&definitions.at(std::to_string(i)));
}

const std::string& NormalSchema::fault() const {
  return document_.at("$comment").get_ref<const std::string&>();
}

const SchemaNode* NormalSchema::root() const {
  return resolve(document_.at("allOf").front());
}

const SchemaNode* NormalSchema::resolve(const SchemaNode& subschema) const {
  if (!subschema.contains("$ref")) return &subschema;
  const auto& reference = subschema["$ref"].get_ref<const std::string&>();
  return definitions_.at(std::stoul(reference.substr(reference.rfind('/') + 1)));
}

bool NormalSchema::spend(std::size_t steps) {
  steps_ += steps;
  return steps_ <= kMostSteps;
}

// Adds `schema` to `branch`, with everything under its allOf, and queues their unions. Returns
// false if one of those schemas is `false`, which allows nothing.
bool NormalSchema::add_to_branch(const SchemaNode* schema, PartialBranch& branch) const {
  const auto resolved = [this](const SchemaNode& list) {
    std::vector<const SchemaNode*> all;
    for (const SchemaNode& subschema : list) all.push_back(resolve(subschema));
    return all;
  };
  for (std::vector open{schema}; !open.empty();) {
    const SchemaNode& one = *open.back();
    open.pop_back();
    if (one == false) return false;
    if (!one.is_object() || !branch.members.insert(&one).second) continue;
    for (const SchemaNode* part : resolved(keyword(one, "allOf"))) open.push_back(part);
    for (const char* name : {"anyOf", "oneOf"}) {
      if (one.contains(name)) branch.unions.push_back({resolved(one[name])});
    }
    // Whichever way the condition goes, `then` or `else` holds, so they are treated as a union.
    if (one.contains("if"))
      branch.unions.push_back({{resolve(keyword(one, "then")), resolve(keyword(one, "else"))}});
  }
  return true;
}

std::vector<NormalSchema::Conjunction> NormalSchema::branches(const Conjunction& schemas) {
  std::vector<PartialBranch> open(1);
  for (const SchemaNode* schema : schemas) {
    if (!add_to_branch(schema, open.front())) return {};
  }
  std::vector<Conjunction> decided;
  while (!open.empty()) {
    PartialBranch branch = std::move(open.back());
    open.pop_back();
    const std::size_t options = branch.unions.empty() ? 1 : branch.unions.back().options.size();
    if (!spend(options * (branch.members.size() + 1)) || branch.unions.empty()) {
      decided.push_back(std::move(branch.members));
      continue;
    }
    const PartialBranch::Union chosen = std::move(branch.unions.back());
    branch.unions.pop_back();
    for (PartialBranch::Union& other : branch.unions) other.copies *= options;
    std::erase_if(branch.unions, [](const PartialBranch::Union& other) {
      return other.copies * other.options.size() > kLargestProduct;
    });
    for (const SchemaNode* option : chosen.options) {
      PartialBranch narrower = branch;
      if (add_to_branch(option, narrower)) open.push_back(std::move(narrower));
    }
  }
  return decided;
}

}  // namespace reprise::chat
