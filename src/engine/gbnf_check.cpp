#include "engine/gbnf_check.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "engine/gbnf_outline.h"

namespace reprise::engine {
namespace {

constexpr int kMostDepth = 1000;          // of rules that each begin with the next
constexpr double kMostReadings = 50'000;  // libllama keeps a stack for each

// What libllama finds when it expands a rule up to its first character.
struct Opening {
  double readings = 0;  // the ways to reach a first character
  bool may_be_empty = false;
};

class Openings {
 public:
  explicit Openings(const GbnfOutline& rules)
      : rules_(rules), known_(rules.size()), entered_(rules.size()) {}

  Opening of_rule(std::size_t index, int depth) {
    if (const std::optional<Opening>& known = known_[index]) return *known;
    if (entered_[index]) refuse(index, "is left-recursive");
    if (depth > kMostDepth) refuse(index, "is nested too deeply");
    entered_[index] = true;

    Opening opening;
    for (const std::vector<GbnfItem>& alternative : rules_[index].alternatives) {
      bool reached = true;  // all items so far may be empty
      for (auto item = alternative.begin(); reached && item != alternative.end(); ++item) {
        const Opening first = item->rule ? of_rule(*item->rule, depth + 1) : Opening{.readings = 1};
        opening.readings += first.readings * (first.may_be_empty ? item->copies : 1);
        reached = first.may_be_empty || item->optional;
      }
      opening.may_be_empty |= reached;
    }
    if (opening.readings > kMostReadings) refuse(index, "can begin in more than 50000 ways");
    known_[index] = opening;
    return opening;
  }

 private:
  [[noreturn]] void refuse(std::size_t index, const std::string& problem) const {
    throw Error::invalid("grammar", "the rule `" + rules_[index].name + "` " + problem);
  }

  const GbnfOutline& rules_;
  std::vector<std::optional<Opening>> known_;
  std::vector<bool> entered_;
};

}  // namespace

void check_gbnf(std::string_view grammar) {
  const GbnfOutline rules = outline_gbnf(grammar);
  Openings openings(rules);
  for (std::size_t index = 0; index < rules.size(); ++index) openings.of_rule(index, 0);
}

}  // namespace reprise::engine
