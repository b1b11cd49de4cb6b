// The table of the server's flags, from which the parser, the help and docs/flags.md are all made.
// It has every flag of llama-server build 11434, and some that llama-server has dropped, with the
// same spellings and meanings. The rows are constants in the files of flags/.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

struct Settings;
using Text = std::string_view;

// One row of the table. A flag that takes no value is called a switch.
struct Flag {
  // Every spelling, with commas between. A switch's negations follow a bar: "--mmap | --no-mmap".
  Text names;
  // The value's name in the help, such as "N". It is empty for a switch, and in brackets if the
  // value is optional.
  Text value;
  // The environment variables that set the flag, with commas between. A name that does not start
  // with LLAMA_, HF_ or MTMD_BACKEND is short for LLAMA_ARG_ plus that name.
  Text variables;
  // What the flag does. For an unsupported flag: why it is not needed, or what to do instead.
  Text help;
  // Stores the value in `settings`, or throws an Error for a bad value. A switch gets "on" or
  // "off", and an optional value that was left out is "on". It is null unless the flag's group is
  // kWorks.
  void (*apply)(Settings& settings, Text value) = nullptr;
  // For a refused flag: a value that is accepted all the same, because it asks for what Reprise
  // does anyway.
  Text harmless;
  // The value may hold a key or a password, so it must be left out wherever flags are printed.
  bool is_secret = false;

  // Whether `spelling` is one of spellings(). Negations do not count.
  bool is(Text spelling) const;
  bool is_any_of(std::initializer_list<Text> candidates) const;
  std::vector<std::string> spellings() const;       // the names before the bar
  std::vector<std::string> negations() const;       // the names after the bar
  std::vector<std::string> variable_names() const;  // in full, with LLAMA_ARG_ added
};

enum class Support : std::uint8_t {
  kWorks,
  // Accepted and ignored, with a line in the log. Such a flag never changes a reply.
  kNotNeeded,
  kRefused,  // an error, because ignoring the flag would mislead the user
};

// A section of the help.
struct FlagGroup {
  Text title;
  std::span<const Flag> flags;
  Support support = Support::kWorks;
};

// Every flag, in the order of the help.
std::vector<FlagGroup> flag_groups();

// The parts of flag_groups(). Each is defined in the file of flags/ that has its name.
std::vector<FlagGroup> server_flags();
std::vector<FlagGroup> model_flags();
std::vector<FlagGroup> engine_flags();
std::vector<FlagGroup> reply_flags();
std::vector<FlagGroup> unneeded_flags();
std::vector<FlagGroup> refused_flags();

}  // namespace reprise::cli
