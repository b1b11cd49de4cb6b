#include "cli/args/ini.h"

#include <algorithm>
#include <string_view>

#include "cli/values.h"

namespace reprise::cli {
namespace {

std::string_view without_comment(std::string_view line) {
  // A section's name may contain ; and #, and after its `]` a comment needs no space before it.
  if (const std::size_t end = line.find(']'); line.starts_with('[') && end != line.npos)
    return line.substr(0, line.find_first_of(";#", end));
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char before = i == 0 ? ' ' : line[i - 1];
    if (line[i] == '"' && before != '\\') is_quoted = !is_quoted;
    const bool follows_space = before == ' ' || before == '\t';
    if (!is_quoted && follows_space && (line[i] == '#' || line[i] == ';')) return line.substr(0, i);
  }
  return line;
}

// Returns nothing unless the line is a section's header.
std::optional<std::string> section_name(std::string_view line, IniDialect dialect) {
  if (!line.starts_with('[')) return std::nullopt;
  if (dialect == IniDialect::kLlamaCpp && !line.ends_with(']')) return std::nullopt;
  line.remove_prefix(1);
  const std::size_t end = dialect == IniDialect::kAws ? line.find(']') : line.rfind(']');
  return std::string(trimmed(line.substr(0, end)));
}

}  // namespace

std::vector<IniSection> parse_ini(std::string text, IniDialect dialect) {
  const char* separators = dialect == IniDialect::kAws ? "=:" : "=";
  std::ranges::replace(text, '\r', '\n');
  std::vector<IniSection> sections(1);
  for (const std::string& whole_line : split(text, '\n')) {
    const std::string_view line = trimmed(without_comment(trimmed(whole_line)));
    if (std::optional<std::string> name = section_name(line, dialect)) {
      sections.push_back({.name = std::move(name)});
    } else if (const std::size_t at = line.find_first_of(separators); at != line.npos) {
      sections.back().values.emplace_back(trimmed(line.substr(0, at)),
                                          trimmed(line.substr(at + 1)));
    } else if (!line.empty() && dialect == IniDialect::kLlamaCpp) {
      throw expected("[NAME] or KEY = VALUE", line);
    }
  }
  return sections;
}

}  // namespace reprise::cli
