#include "cli/launch/summary.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <optional>
#include <string_view>

#include "base/os/child_process.h"
#include "cli/number_text.h"

namespace reprise::cli {
namespace {

// Quotes the word for the user's shell, unless it needs no quotes.
std::string shell_word(const std::string& word) {
#ifdef _WIN32
  constexpr std::string_view kPlain = "-_./:=+\\";
  constexpr std::string_view kQuote = "\"";
  constexpr std::string_view kEscapedQuote = "\"\"";
#else
  constexpr std::string_view kPlain = "-_./:=+,@";
  constexpr std::string_view kQuote = "'";
  constexpr std::string_view kEscapedQuote = R"('\'')";
#endif
  const auto is_plain = [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           kPlain.find(letter) != kPlain.npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string text(kQuote);
  for (const char letter : word) {
    text += letter == kQuote.front() ? kEscapedQuote : std::string_view(&letter, 1);
  }
  return text.append(kQuote);
}

// How to run this program: "reprise" if the PATH leads to it, and otherwise its full path.
std::string own_command() {
  const std::optional<std::filesystem::path> found = find_program("reprise");
  std::error_code ignored;
  return found && equivalent(*found, own_program(), ignored) ? "reprise" : own_program().string();
}

// What to print instead of the value of the flag `name`, or nothing if that is not a secret flag.
std::optional<std::string> secret_placeholder(const std::string& name) {
  const std::optional<GivenFlag> given = find_flag(name);
  if (!given || !given->flag->is_secret) return std::nullopt;
  return given->flag->value == "URL" ? "URL" : "KEY";
}

}  // namespace

std::vector<std::string> reuse_lines(const Agent& agent, const ClientTotals& totals) {
  const std::int64_t all = totals.reused + totals.prefilled;
  if (all <= 0) return {agent.name + " sent no prompt"};
  std::vector<std::string> lines{fmt::format(
      "{}'s {} request{} reused {} of {} prompt tokens ({}%)", agent.name, totals.requests,
      totals.requests == 1 ? "" : "s", totals.reused, all, 100 * totals.reused / all)};
  if (totals.reused == 0) return lines;
  lines.push_back(fmt::format(
      "{} came from the disk or a bucket, {} from other conversations, and {} from their own "
      "conversation's earlier turns in memory, which most servers reuse too",
      totals.reused_from_disk, totals.reused_from_other,
      totals.reused - totals.reused_from_disk - totals.reused_from_other));
  lines.push_back(fmt::format("against no cache at all, that saved about {} of prefill",
                              duration_text(totals.seconds_saved)));
  return lines;
}

std::string resume_command(const Agent& agent, Arguments flags) {
  std::vector<std::string> words{shell_word(own_command()), "launch", agent.name};
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::string name = flags[i].substr(0, flags[i].find('='));
    const std::optional<std::string> placeholder = secret_placeholder(name);
    if (!placeholder) {
      words.push_back(shell_word(flags[i]));
    } else if (name != flags[i]) {
      words.push_back(name + '=' + *placeholder);
    } else {
      words.insert(words.end(), {name, *placeholder});
      ++i;  // skip the value
    }
  }
  return fmt::format("{} -- {}", fmt::join(words, " "), agent.resume);
}

}  // namespace reprise::cli
