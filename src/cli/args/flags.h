// The table of flags, which the parser, the help and docs/flags.md all read. It has every flag of
// llama-server 11434, and some that it has dropped, with the same spellings and meanings.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

struct Settings;
using Text = std::string_view;

struct Flag {
  Text names;  // every spelling, and a switch's negations after a bar: "--mmap | --no-mmap"
  Text value;  // its name in the help: empty for a switch, in brackets if optional
  // The environment variables that set it. One that starts with none of LLAMA_, HF_ and
  // MTMD_BACKEND is short for LLAMA_ARG_ and that name.
  Text variables;
  Text help;  // what it does, why it is not needed, or what to do in its place
  // Throws an Error for a bad value. A switch's value is "on" or "off", and so is an optional one
  // that was left out. Only a flag that works has this.
  void (*apply)(Settings& settings, Text value) = nullptr;
  Text harmless;  // the value with which a refused flag asks for what Reprise does anyway

  bool is(Text spelling) const;
  std::vector<std::string> spellings() const;
  std::vector<std::string> negations() const;
  std::vector<std::string> variable_names() const;
};

enum class Support : std::uint8_t {
  kWorks,
  kNotNeeded,  // accepted with a line in the log; never one that would change a reply
  kRefused,
};

struct FlagGroup {
  Text title;
  std::span<const Flag> flags;
  Support support = Support::kWorks;
};

// Every flag, in the order of the help.
std::vector<FlagGroup> flag_groups();

// Its parts, one in each file of flags/.
std::vector<FlagGroup> server_flags();
std::vector<FlagGroup> model_flags();
std::vector<FlagGroup> engine_flags();
std::vector<FlagGroup> reply_flags();
std::vector<FlagGroup> unneeded_flags();
std::vector<FlagGroup> refused_flags();

}  // namespace reprise::cli
