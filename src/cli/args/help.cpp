#include "cli/args/help.h"

#include <fmt/ranges.h>

#include <utility>

#include "cli/args/given_flags.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

constexpr const char* kHelpOpening = R"(Examples:
  reprise model.gguf                            serve a model on http://127.0.0.1:8080
  reprise -hf OWNER/REPO:Q4_K_M -c 64k          download one, and give it 65,536 tokens of context
  reprise --models-dir ~/models                 serve several, and load each when it is asked for
  reprise launch claude model.gguf              run a coding agent on it
  reprise bench model.gguf --against URL        compare with llama-server, Ollama or LM Studio

Usage: reprise [FILE.gguf] [FLAG ...]
       reprise COMMAND [--help]
An LLM server that never prefills a prompt twice. It takes llama-server's flags.

Commands:
  launch AGENT              run claude, codex, opencode, pi, qwen or aider on a local model
  bench                     measure a server, alone or beside another
  status                    show a running server's models, requests and cache
  cache list|verify|clear   look after the saved state on the disk
  check                     test a model and the cache on this machine

Defaults are in parentheses. Tokens, sizes and times may have a unit: 32k, 16G, 10m.
)";

// The sections of the short help, and the flags in each.
constexpr std::pair<const char*, const char*> kCommonFlags[] = {
    {"Model", "-m -hf -a --mmproj --models-dir --sleep-idle-seconds"},
    {"Speed and memory", "-c -np -t -ngl -ncmoe -ctk -ctv -fa"},
    {"Cache", "--cache-ram --cache-disk --cache-dir"},
    {"Server", "--host --port --api-key --log-file -v"},
    {"Replies", "--temp -n --reasoning --chat-template-file"},
    {"More", "--help-all --version"},
};

// Formats one flag: its names and value, and then `text` in a second column, wrapped between words.
// If the names are too long for the first column, the text starts on the next line.
std::string help_entry(const Flag& flag, const std::string& text) {
  constexpr std::size_t kColumn = 42;
  constexpr std::size_t kWidth = 100;
  std::string lines;
  std::string line = fmt::format("  {} {}", flag.names, flag.value);
  if (line.size() >= kColumn) lines = std::exchange(line, {}) + '\n';
  line.resize(kColumn - 1, ' ');
  for (const std::string& word : split(text, ' ')) {
    if (line.size() > kColumn && line.size() + 1 + word.size() > kWidth)
      lines += std::exchange(line, std::string(kColumn - 1, ' ')) + '\n';
    line += ' ' + word;
  }
  return lines + line + '\n';
}

}  // namespace

std::string short_help() {
  std::string text = kHelpOpening;
  for (const auto& [title, names] : kCommonFlags) {
    text += fmt::format("\n{}:\n", title);
    for (const std::string& name : split(names, ' ')) {
      const Flag& flag = *find_flag(name).value().flag;
      text += help_entry(flag, std::string(flag.help));
    }
  }
  return text;
}

std::string full_help() {
  std::string text = std::string(kHelpOpening) + "Environment variables are in brackets.\n";
  for (const FlagGroup& group : flag_groups()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      std::string help(flag.help);
      if (const auto variables = flag.variable_names(); !variables.empty())
        help += fmt::format(" [{}]", fmt::join(variables, ", "));
      text += help_entry(flag, help);
    }
  }
  return text;
}

}  // namespace reprise::cli
