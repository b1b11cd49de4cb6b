#include "engine/sampling/gbnf.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <format>
#include <map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/model/vocabulary.h"

namespace reprise::engine {
namespace {

// Brackets and tries are handled by recursion, so their depth is limited. Up to kFewOptions
// alternatives are listed plainly, and more become a trie.
constexpr int kMostBrackets = 100;
constexpr std::size_t kFewOptions = 64;
constexpr int kDeepestTrie = 100;
constexpr std::uint32_t kMostRepeats = 100'000;
constexpr std::uint32_t kLastCharacter = 0x10FFFF;
constexpr const char* kNothing = R"("")";

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-';
}

// Removes and returns the first of `symbols`, which are separated by spaces.
std::string_view take_symbol(std::string_view& symbols) {
  const auto skip_spaces = [&] {
    symbols.remove_prefix(std::min(symbols.find_first_not_of(' '), symbols.size()));
  };
  skip_spaces();
  const std::string_view first = symbols.substr(0, symbols.find(' '));
  symbols.remove_prefix(first.size());
  skip_spaces();
  return first;
}

// A recursive-descent parser of GBNF, whose methods consume `rest_` and return Lark text. Rules are
// renamed r0, r1 and so on, and terminals T0, T1 and so on. Every bracket and repetition becomes a
// rule of its own, so the result has no nesting.
class GbnfTranslator {
 public:
  GbnfTranslator(std::string_view grammar, const Vocabulary& vocabulary)
      : grammar_(grammar), rest_(grammar), vocabulary_(vocabulary) {}

  std::string translate() {
    const std::string root = reference("root");
    for (skip_space(true); !rest_.empty(); skip_space(true)) define_rule();
    for (const auto& [name, index] : names_) {
      if (!rules_[index].empty()) continue;
      throw Error::invalid("grammar", std::format("the rule `{:.100}` is not defined", name));
    }
    std::string lark = "start: " + root + "\n";
    for (std::size_t i = 0; i < rules_.size(); ++i) lark += std::format("r{}: {}\n", i, rules_[i]);
    for (const auto& [regex, i] : terminals_) lark += std::format("T{}: /{}/\n", i, regex);
    return lark;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    const auto line =
        1 + std::ranges::count(grammar_.substr(0, grammar_.size() - rest_.size()), '\n');
    throw Error::invalid("grammar", std::format("line {}: {}", line, problem));
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text) {
    if (!take(text)) refuse("expected " + std::string(text));
  }

  std::string_view take_up_to(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space(bool and_lines) {
    do {
      take_up_to(rest_.find_first_not_of(and_lines ? " \t\r\n" : " \t"));
    } while (rest_.starts_with('#') && !take_up_to(rest_.find_first_of("\r\n")).empty());
  }

  std::string_view take_name() {
    return take_up_to(std::ranges::find_if_not(rest_, is_name_character) - rest_.begin());
  }

  // If `digits` is given, the number must have exactly that many.
  std::uint32_t take_number(int base = 10, std::size_t digits = std::string_view::npos) {
    const std::string_view text = rest_.substr(0, digits);
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    const std::size_t taken = take_up_to(end - text.data()).size();
    if (error != std::errc() || (digits != std::string_view::npos && taken != digits)) {
      refuse(base == 10 ? "expected a number" : std::format("expected {} hex digits", digits));
    }
    return value;
  }

  std::uint32_t take_character(std::string_view closer) {
    if (rest_.empty()) refuse("expected " + std::string(closer));
    if (take("\\")) return take_escape();
    const auto first = static_cast<unsigned char>(rest_.front());
    const int size = std::max(std::countl_one(first), 1);
    std::uint32_t character = size == 1 ? first : first & (0x7FU >> size);
    for (const unsigned char byte : take_up_to(size).substr(1)) {
      character = (character << 6U) | (byte & 0x3FU);
    }
    return character;
  }

  std::uint32_t take_escape() {
    if (take("x")) return take_number(16, 2);
    if (take("u")) return take_number(16, 4);
    if (take("U")) return take_number(16, 8);
    constexpr std::string_view kLetters = R"(trn\"[]-)";
    constexpr std::string_view kMeanings = "\t\r\n\\\"[]-";
    const std::size_t at = rest_.empty() ? kLetters.npos : kLetters.find(rest_.front());
    if (at == kLetters.npos) refuse("there is no such escape");
    rest_.remove_prefix(1);
    return kMeanings[at];
  }

  std::size_t index_of(std::string_view name) {
    const auto [entry, is_new] = names_.try_emplace(name, rules_.size());
    if (is_new) rules_.emplace_back();
    return entry->second;
  }

  std::string reference(std::string_view name) { return std::format("r{}", index_of(name)); }

  // Adds a rule that the grammar has no name for, and returns its Lark name.
  std::string unnamed(std::string body) {
    rules_.push_back(std::move(body));
    return std::format("r{}", rules_.size() - 1);
  }

  std::string terminal(const std::string& regex) {
    return std::format("T{}", terminals_.try_emplace(regex, terminals_.size()).first->second);
  }

  // Returns the range as it is written in a regular expression's character class. Surrogates are
  // left out, because UTF-8 cannot encode them.
  std::string range(std::uint32_t from, std::uint32_t to) const {
    if (from > to) refuse("a range ends below its start");
    if (from >= 0xD800 && from <= 0xDFFF) from = 0xE000;
    if (to >= 0xD800 && to <= 0xDFFF) to = 0xD7FF;
    to = std::min(to, kLastCharacter);
    return from > to ? "" : std::format(R"(\x{{{:x}}}-\x{{{:x}}})", from, to);
  }

  std::string one_of(const std::string& ranges, bool negates) {
    if (!ranges.empty()) return terminal((negates ? "[^" : "[") + ranges + "]");
    if (!negates) refuse("that matches no character");
    return terminal("(?s:.)");
  }

  void define_rule() {
    const std::string_view name = take_name();
    if (name.empty()) refuse("expected a rule's name");
    skip_space(false);
    expect("::=");
    skip_space(true);
    std::string body = alternatives(0);
    rules_[index_of(name)] = std::move(body);
    if (!rest_.empty() && !take("\r") && !take("\n")) refuse("expected the end of the line");
  }

  std::string alternatives(int brackets) {
    std::vector<std::string> options{sequence(brackets)};
    while (take("|")) {
      skip_space(true);
      options.push_back(sequence(brackets));
    }
    return either({options.begin(), options.end()}, /*depth=*/0);
  }

  // Joins alternatives into a rule's body. llguidance follows every alternative that fits the text
  // so far, which is slow for a long list. So there, alternatives that start with the same symbol
  // share it, as in a trie.
  std::string either(const std::vector<std::string_view>& options, int depth) {
    std::string body;
    const auto add = [&](std::string_view option) {
      body.append(body.empty() ? "" : " | ").append(option.empty() ? kNothing : option);
    };
    if (options.size() <= kFewOptions || depth == kDeepestTrie) {
      std::ranges::for_each(options, add);
      return body;
    }
    std::map<std::string_view, std::vector<std::string_view>> rests;
    for (std::string_view option : options) {
      const std::string_view first = take_symbol(option);
      rests[first].push_back(option);
    }
    for (const auto& [first, rest] : rests)
      add(std::string(first) + ' ' + unnamed(either(rest, depth + 1)));
    return body;
  }

  std::string sequence(int brackets) {
    std::string done;
    std::string last;  // the latest item, to which a repetition would apply
    for (;; skip_space(brackets > 0)) {
      if (const std::string suffix = repetition(brackets > 0); !suffix.empty()) {
        if (last.empty()) refuse("there is nothing to repeat");
        last = suffix == "{0,0}" ? kNothing : unnamed(unnamed(last) + suffix);
      } else if (std::string next = item(brackets); !next.empty()) {
        done += std::exchange(last, std::move(next)) + ' ';
      } else {
        return last.empty() ? kNothing : done + last;
      }
    }
  }

  // Empty if none follows.
  std::string repetition(bool spans_lines) {
    for (const char* sign : {"*", "+", "?"}) {
      if (take(sign)) return sign;
    }
    if (!take("{")) return {};
    const auto bound = [&] {
      const std::uint32_t value = take_number();
      if (value > kMostRepeats) refuse(std::format("a bound is above {}", kMostRepeats));
      skip_space(spans_lines);
      return value;
    };
    skip_space(spans_lines);
    const std::uint32_t least = bound();
    std::uint32_t most = least;
    if (take(",")) {
      skip_space(spans_lines);
      if (take("}")) return std::format("{{{},}}", least);
      most = bound();
    }
    expect("}");
    if (most < least) refuse("a repetition's upper bound is below its lower");
    return std::format("{{{},{}}}", least, most);
  }

  // Empty if none follows.
  std::string item(int brackets) {
    if (take("\"")) return literal();
    if (take("[")) return character_class();
    if (take(".")) return one_of("", /*negates=*/true);
    if (take("!")) return std::format("<[^{}]>", token());
    if (rest_.starts_with('<')) return std::format("<[{}]>", token());
    if (const std::string_view name = take_name(); !name.empty()) return reference(name);
    if (!take("(")) return {};
    if (brackets == kMostBrackets) refuse(std::format("nested more than {} deep", kMostBrackets));
    skip_space(true);
    std::string body = alternatives(brackets + 1);
    expect(")");
    return unnamed(std::move(body));
  }

  std::string literal() {
    std::string characters;
    while (!take("\"")) {
      const std::uint32_t character = take_character("\"");
      characters += one_of(range(character, character), /*negates=*/false) + ' ';
    }
    return characters.empty() ? kNothing : characters;
  }

  std::string character_class() {
    const bool negates = take("^");
    if (take("]")) return kNothing;  // as in llama.cpp
    std::string ranges;
    while (!take("]")) {
      const std::uint32_t from = take_character("]");
      ranges += range(from, !rest_.starts_with("-]") && take("-") ? take_character("]") : from);
    }
    return one_of(ranges, negates);
  }

  Token token() {
    if (take("<[")) {
      const auto id = static_cast<Token>(take_number());
      expect("]>");
      if (!vocabulary_.contains(id)) refuse(std::format("there is no token {}", id));
      return id;
    }
    const std::size_t end = rest_.find('>');
    if (!rest_.starts_with('<') || end == rest_.npos) refuse("expected a token in < and >");
    const Tokens tokens = vocabulary_.tokenize(take_up_to(end + 1), {.parse_special = true});
    if (tokens.size() != 1) refuse("the text in < and > is not one token");
    return tokens.front();
  }

  std::string_view grammar_;
  std::string_view rest_;
  const Vocabulary& vocabulary_;
  std::map<std::string_view, std::size_t> names_;
  std::vector<std::string> rules_;  // their bodies; empty until defined
  std::map<std::string, std::size_t> terminals_;
};

}  // namespace

std::string gbnf_to_lark(std::string_view grammar, const Vocabulary& vocabulary) {
  return GbnfTranslator(grammar, vocabulary).translate();
}

}  // namespace reprise::engine
