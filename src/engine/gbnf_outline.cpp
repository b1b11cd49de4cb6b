#include "engine/gbnf_outline.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace reprise::engine {
namespace {

constexpr int kMostBrackets = 100;
constexpr double kMostElements = 2'000'000;  // with repetitions written out
constexpr int kMostRepeats = 1999;           // libllama's own limit
constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  GbnfOutline parse() {
    if (text_.find('\0') != std::string_view::npos) refuse("a NUL character must be written \\x00");
    rule_named("root");
    for (skip_space(true); !rest_.empty(); skip_space(true)) {
      const std::size_t rule = rule_named(name());
      skip_space(false);
      expect("::=");
      skip_space(true);
      alternatives(rule, 0);
      if (!rest_.empty() && !take("\n") && !take("\r")) refuse("expected the end of the line");
    }
    for (const GbnfRule& rule : rules_) {
      if (!rule.alternatives.empty()) continue;
      throw Error::invalid("grammar", "the rule `" + rule.name + "` is not defined");
    }
    return std::move(rules_);
  }

 private:
  void alternatives(std::size_t rule, int depth) {
    if (depth > kMostBrackets) refuse("brackets are nested more than 100 deep");
    std::vector<std::vector<GbnfItem>> parsed{sequence(rule, depth)};
    while (take("|")) {
      skip_space(true);
      parsed.push_back(sequence(rule, depth));
    }
    rules_[rule].alternatives = std::move(parsed);
  }

  std::vector<GbnfItem> sequence(std::size_t rule, int depth) {
    std::vector<GbnfItem> items;
    for (const char* start = rest_.data(); const auto next = item(rule, depth);
         start = rest_.data()) {
      items.push_back(*next);
      const double size = next->rule ? 1 : static_cast<double>(rest_.data() - start);
      skip_space(depth > 0);
      while (repetition(items.back())) skip_space(depth > 0);
      elements_ += size * items.back().copies;
      if (elements_ > kMostElements) refuse("the grammar has more than 2000000 elements");
    }
    return items;
  }

  std::optional<GbnfItem> item(std::size_t rule, int depth) {
    if (take("\"")) return GbnfItem{.optional = quoted('"') == 0};
    if (take("[")) {
      take("^");
      return GbnfItem{.optional = quoted(']') == 0};
    }
    if (take("<") || take("!<")) {
      rest_.remove_prefix(std::min(rest_.find('>'), rest_.size()));
      expect(">");
      return GbnfItem{};
    }
    if (take(".")) return GbnfItem{};
    if (take("(")) {
      const std::size_t group = rules_.size();
      rules_.push_back({.name = rules_[rule].name});
      skip_space(true);
      alternatives(group, depth + 1);
      expect(")");
      return GbnfItem{.rule = group};
    }
    if (rest_.empty() || kNameCharacters.find(rest_[0]) == std::string_view::npos) return {};
    return GbnfItem{.rule = rule_named(name())};
  }

  bool repetition(GbnfItem& item) {
    int least = 0;
    int most = 1;
    if (take("+")) {
      least = 1;
      most = 2;
    } else if (take("{")) {
      least = most = count();
      if (take(",")) {
        skip_space(true);
        most = rest_.starts_with('}') ? least + 1 : count();
      }
      expect("}");
      if (most < least) refuse("a repetition's upper bound is below its lower one");
    } else if (!take("*") && !take("?")) {
      return false;
    }
    item.optional |= least == 0;
    item.copies *= std::max(most, 1);
    return true;
  }

  int count() {
    skip_space(true);
    int value = -1;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
    if (value < 0 || value > kMostRepeats) refuse("expected a count from 0 to 1999");
    rest_.remove_prefix(end - rest_.data());
    skip_space(true);
    return value;
  }

  // Returns how many bytes stand before the closing character.
  std::size_t quoted(char closer) {
    std::size_t size = 0;
    while (size < rest_.size() && rest_[size] != closer) {
      // libllama takes a lead byte's followers unseen, and would swallow a closer among them.
      const auto lead = static_cast<unsigned char>(rest_[size]);
      size += lead == '\\' ? 2 : 1 + int{lead >= 0xC0} + int{lead >= 0xE0} + int{lead >= 0xF0};
    }
    if (size >= rest_.size()) refuse(std::string("expected ") + closer);
    rest_.remove_prefix(size + 1);
    return size;
  }

  std::string_view name() {
    const std::string_view word = rest_.substr(0, rest_.find_first_not_of(kNameCharacters));
    if (word.empty() || word.size() > 256)
      refuse("expected a name of 1 to 256 letters, digits or -");
    rest_.remove_prefix(word.size());
    return word;
  }

  std::size_t rule_named(std::string_view name) {
    const auto [entry, is_new] = indices_.try_emplace(name, rules_.size());
    if (is_new) rules_.push_back({.name = std::string(name)});
    return entry->second;
  }

  void skip_space(bool newlines_too) {
    while (true) {
      const std::size_t blank = rest_.find_first_not_of(newlines_too ? " \t\r\n" : " \t");
      rest_.remove_prefix(std::min(blank, rest_.size()));
      if (!rest_.starts_with('#')) return;
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    }
  }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) refuse("expected " + std::string(word));
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n');
    throw Error::invalid("grammar", "line " + std::to_string(line) + ": " + problem);
  }

  std::string_view text_;
  std::string_view rest_;
  GbnfOutline rules_;
  std::unordered_map<std::string_view, std::size_t> indices_;
  double elements_ = 0;
};

}  // namespace

GbnfOutline outline_gbnf(std::string_view grammar) {
  return Parser(grammar).parse();
}

}  // namespace reprise::engine
