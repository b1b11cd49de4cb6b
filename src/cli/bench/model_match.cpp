#include "cli/bench/model_match.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <regex>

#include "cli/number_text.h"

namespace reprise::cli::bench {
namespace {

std::string letters_and_digits(const std::string& text) {
  std::string kept;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0) kept += static_cast<char>(std::tolower(c));
  }
  return kept;
}

// The first word of a model's name after its folder or owner, such as "qwen3".
std::string family_in(const std::string& name) {
  const std::string last = name.substr(name.find_last_of("/\\") + 1);
  return letters_and_digits(last.substr(0, last.find_first_of("-_: ")));
}

// A type such as Q4_K_M or F16, from the reported quantisation or else the name. Empty if neither
// has one.
std::string quantisation_of(const ModelDescription& model) {
  constexpr std::size_t kLongestName = 256;  // std::regex recurses for each character
  const std::regex type(R"((?:^|[^a-z0-9])(I?Q\d(?:_[a-z0-9]{1,3})+|B?F16|F32)(?![a-z0-9]))",
                        std::regex::icase);
  const std::string text =
      model.quantisation + ' ' + model.most_specific_name().substr(0, kLongestName);
  std::smatch match;
  return std::regex_search(text, match, type) ? match.str(1) : "";
}

// Whether two numbers differ by more than `slack` plus a `share` of the larger. False if either is
// unknown.
bool differ(std::optional<double> first, std::optional<double> second, double share,
            double slack = 0) {
  return first && second &&
         std::abs(*first - *second) > slack + (share * std::max(*first, *second));
}

// Compares parameter counts, quantisations and names. This is the fallback if a server does not
// report the size of its weights.
std::string label_difference(const ModelDescription& first, const ModelDescription& second) {
  constexpr double kLabelError = 0.2;  // a label is rounded, and may count an image encoder
  if (differ(first.parameters, second.parameters, kLabelError)) {
    return fmt::format("they have {:.3g} and {:.3g} billion parameters", *first.parameters / 1e9,
                       *second.parameters / 1e9);
  }
  const std::string ours = quantisation_of(first);
  const std::string theirs = quantisation_of(second);
  if (!ours.empty() && !theirs.empty() && letters_and_digits(ours) != letters_and_digits(theirs))
    return fmt::format("they are quantised as {} and {}", ours, theirs);
  if (are_names_alike(first.most_specific_name(), second.most_specific_name()) ||
      are_names_alike(first.name, second.name)) {
    return "";
  }
  return fmt::format("they are named {} and {}", first.name, second.name);
}

}  // namespace

bool are_names_alike(const std::string& first, const std::string& second) {
  const auto has_family = [](const std::string& name, const std::string& other) {
    const std::string family = family_in(other.substr(0, other.rfind(".gguf")));
    return !family.empty() && letters_and_digits(name).find(family) != std::string::npos;
  };
  return has_family(first, second) || has_family(second, first);
}

std::string model_difference(const ModelDescription& first, const ModelDescription& second) {
  if (!first.weight_bytes || !second.weight_bytes) {
    if (std::string sign = label_difference(first, second); !sign.empty()) return sign;
  } else if (first.weight_bytes != second.weight_bytes) {
    return fmt::format("their weights take {} and {} bytes", in_thousands(*first.weight_bytes),
                       in_thousands(*second.weight_bytes));
  }
  constexpr double kTemplateTokens = 8;  // servers' own templates for one model differ a little
  // The same chat should be the same number of tokens on both, to within 2%.
  if (!differ(first.probe_tokens, second.probe_tokens, 0.02, kTemplateTokens)) return "";
  return fmt::format("one chat is {} and {} tokens long, so their vocabularies or templates differ",
                     in_thousands(*first.probe_tokens), in_thousands(*second.probe_tokens));
}

}  // namespace reprise::cli::bench
