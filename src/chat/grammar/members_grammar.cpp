// Models generate keys in an order of their own, and a rule for each order would be far too many.
// So these rules use llguidance's 64-bit rule parameter. Its low 56 bits record which keys have
// been generated, and its high 8 bits count the members. In outline:
//
//   member::_ : KEY_0 value after::set_bit(0) %if bit_clear(0)
//             | KEY_1 value after::set_bit(1) %if bit_clear(1)
//   after::_  : END %if bit_set(0)            (if key 0 is required)
//             | SEPARATOR member::_
#include "chat/grammar/members_grammar.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <format>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace reprise::chat {
namespace {

// Only this many keys are tracked, which means that they have a bit. The grammar lets the others
// repeat or be missing, and leaves them to the check of the finished reply.
constexpr std::size_t kMostTracked = 56;
constexpr const char* kCountBits = "[56:64]";  // these hold the number of members so far, less one
constexpr std::size_t kLargestCount = 255;
// Each rule for untracked keys, and each set of required keys, costs the parser time at every
// member. Beyond these limits the grammar allows more than the schema does.
constexpr std::size_t kMostUntrackedRules = 256;
constexpr std::size_t kMostRequiredSets = 32;

// These three build conditions on the parameter. An empty condition always holds.
std::string both(const std::string& first, const std::string& second) {
  if (first.empty() || second.empty()) return first + second;
  return std::format("and({}, {})", first, second);
}

std::string has_bits(std::uint64_t bits) {
  std::string condition;
  for (; bits != 0; bits &= bits - 1)
    condition = both(condition, std::format("bit_set({})", std::countr_zero(bits)));
  return condition;
}

std::string only_if(const std::string& condition) {
  return condition.empty() ? "" : " %if " + condition;
}

// Builds the rules for one call of members_grammar().
class MembersBuilder {
 public:
  MembersBuilder(Lark& lark, const ValueShape& objects, const MemberSyntax& syntax)
      : lark_(lark), objects_(objects), syntax_(syntax) {}

  std::string build() {
    add_properties();
    add_other_keys();
    if (objects_.size() == 1 && !has_member(/*is_open=*/true)) count_ = objects_[0]->key_count;
    if (members_.empty() || count_.most == 0) return syntax_.end[0];

    const std::string required = has_required_keys();
    // An upper limit is dropped if keys are required, since optional keys could use up the count
    // and leave no room for a required one. Limits that do not fit in the count's 8 bits are
    // relaxed too.
    if (!required.empty() || count_.most > kLargestCount) count_.most = CountRange::kUnbounded;
    if (count_.least > kLargestCount) count_.least = 1;
    has_parameter_ = !tracked_.empty() || is_counted();

    const std::string member = lark_.new_name();
    const std::array after{lark_.new_name(), lark_.new_name()};
    lark_.define(with(member, "_"), next_member(after));
    for (const bool is_open : {false, true}) {
      if (has_member(is_open))
        lark_.define(with(after[is_open ? 1 : 0], "_"), after_member(is_open, member, required));
    }
    const bool may_be_empty = required.empty() && count_.least == 0;
    return std::format("({} {}{})", syntax_.first, with(member, "0x0"),
                       may_be_empty ? " | " + syntax_.end[0] : "");
  }

 private:
  struct Member {
    std::string key;
    MemberValue value;
  };

  // Adds a member for each property that the schema names. Required keys get their bits first.
  // Untracked keys with the same grammar for their values share one member.
  void add_properties() {
    std::map<std::string, ValueShape> owners;
    std::set<std::string> required;
    for (const Form* object : objects_) {
      for (const Property& property : object->properties) {
        owners[property.name].push_back(object);
        if (property.is_required) required.insert(property.name);
      }
    }
    std::map<MemberValue, std::vector<std::string>> untracked;
    for (const bool is_required : {true, false}) {
      for (const auto& [name, objects] : owners) {
        if (required.contains(name) != is_required) continue;
        const std::string& key = named_keys_.emplace_back(syntax_.key(name));
        const ValueShape value = value_of(objects, name);
        if (value.empty()) continue;
        if (tracked_.size() < kMostTracked) {
          tracked_.emplace(name, tracked_.size());
          members_.push_back({lark_.terminal(key), syntax_.value(&name, value)});
        } else if (untracked.size() < kMostUntrackedRules) {
          untracked[syntax_.value(&name, value)].push_back(key);
        } else {
          untracked[syntax_.value(nullptr, any_value())].push_back(key);
        }
      }
    }
    for (const auto& [value, keys] : untracked)
      members_.push_back({lark_.terminal(one_of(keys)), value});
  }

  // Adds members for keys that the schema allows without naming them.
  void add_other_keys() {
    const auto add_unnamed = [this](const ValueShape& value) {
      if (value.empty()) return;
      const std::string unless = named_keys_.empty() ? "" : " & ~" + one_of(named_keys_);
      members_.push_back(
          {lark_.terminal("(" + syntax_.any_key + ")" + unless), syntax_.value(nullptr, value)});
    };
    if (objects_.size() > 1 || !syntax_.constrained_key) {
      add_unnamed(other_value_of(objects_));
      return;
    }
    for (const auto& [key, value] : objects_[0]->other_keys) {
      if ((types_of(*key) & kString) == 0 || value->empty()) continue;
      if (const std::string constrained = syntax_.constrained_key(*key); !constrained.empty()) {
        members_.push_back({constrained, syntax_.value(nullptr, *value)});
      } else {
        add_unnamed(*value);
      }
    }
  }

  // The condition that one of the objects has all its required keys. If the objects have too many
  // different sets of those, it demands only the keys that all of them require.
  std::string has_required_keys() const {
    std::set<std::uint64_t> sets;
    std::uint64_t common = ~std::uint64_t{0};
    for (const Form* object : objects_) {
      std::uint64_t bits = 0;
      for (const Property& property : object->properties) {
        const auto bit = tracked_.find(property.name);
        if (property.is_required && bit != tracked_.end()) bits |= std::uint64_t{1} << bit->second;
      }
      sets.insert(bits);
      common &= bits;
    }
    if (sets.contains(common) || sets.size() > kMostRequiredSets) return has_bits(common);
    std::string any;
    for (const std::uint64_t bits : sets)
      any = any.empty() ? has_bits(bits) : std::format("or({}, {})", any, has_bits(bits));
    return any;
  }

  // The body of the rule for one member, whose key must not have occurred yet if it is tracked.
  // `after` names the rules that follow an ordinary value and an open one.
  std::string next_member(const std::array<std::string, 2>& after) const {
    std::string body;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const auto& [key, value] = members_[i];
      const std::string next_parameter =
          i < tracked_.size() ? std::format("set_bit({0}) %if bit_clear({0})", i) : "_";
      body += std::format("{}{} {} {}", i == 0 ? "" : "\n | ", key, value.expression,
                          with(after[value.is_open ? 1 : 0], next_parameter));
    }
    return body;
  }

  // The body of the rule that follows a value: the end, or a separator and the next `member`.
  std::string after_member(bool is_open, const std::string& member,
                           const std::string& required) const {
    const std::string& end = syntax_.end[is_open ? 1 : 0];
    const std::string& separator = syntax_.separator[is_open ? 1 : 0];
    const bool is_closed = members_.size() == tracked_.size();
    const std::string has_all = std::format("is_ones([0:{}])", tracked_.size());
    const std::string has_enough =
        count_.least > 1 ? std::format("ge({}, {})", kCountBits, count_.least - 1) : "";
    const std::string has_room =
        count_.most <= kLargestCount ? std::format("lt({}, {})", kCountBits, count_.most - 1) : "";
    const std::string next = with(member, is_counted() ? std::format("incr({})", kCountBits) : "_");

    std::string body = end + only_if(both(required, has_enough));
    body += std::format("\n | {} {}{}", separator, next,
                        only_if(both(is_closed ? "not(" + has_all + ")" : "", has_room)));
    // After an open value, wrong markup cannot be refused, since it would just become part of the
    // value's text. So it is allowed and then corrected. An end that comes too early must be
    // followed by another member, and a separator when no key is left must be followed by the end.
    // ArgumentParser::parse_end accepts both.
    if (is_open && !required.empty())
      body += std::format("\n | {} {} {} %if not({})", end, syntax_.separator[0], next, required);
    if (is_open && is_closed)
      body += std::format("\n | {} {} %if {}", separator, syntax_.end[0], has_all);
    return body;
  }

  bool has_member(bool is_open) const {
    return std::ranges::any_of(members_,
                               [&](const Member& one) { return one.value.is_open == is_open; });
  }

  bool is_counted() const { return count_.least > 1 || count_.most <= kLargestCount; }

  // Passes `parameter` to `rule`, unless nothing needs one: llguidance refuses a parameter that no
  // rule uses.
  std::string with(const std::string& rule, const std::string& parameter) const {
    return has_parameter_ ? rule + "::" + parameter : rule;
  }

  Lark& lark_;
  const ValueShape& objects_;
  const MemberSyntax& syntax_;
  std::vector<Member> members_;  // the tracked ones first, in the order of their bits
  std::map<std::string, std::size_t> tracked_;  // each tracked key's bit, by its name
  std::vector<std::string> named_keys_;         // an expression for each property's key
  CountRange count_;
  bool has_parameter_ = false;
};

}  // namespace

std::string members_grammar(Lark& lark, const ValueShape& objects, const MemberSyntax& syntax) {
  return MembersBuilder(lark, objects, syntax).build();
}

std::string either_members_grammar(Lark& lark, const ValueShape& objects,
                                   const MemberSyntax& syntax) {
  constexpr std::size_t kMostApart = 64;  // llguidance's parser follows all alternatives at once
  if (objects.size() > kMostApart) return members_grammar(lark, objects, syntax);
  std::vector<std::string> expressions;
  for (const Form* object : objects) expressions.push_back(members_grammar(lark, {object}, syntax));
  return one_of(expressions);
}

}  // namespace reprise::chat
