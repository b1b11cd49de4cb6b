// The texts of --help and --help-all, which are made from the table in flags.h.
#pragma once

#include <string>

namespace reprise::cli {

// For --help: examples, the subcommands and the flags that most users need, in at most 100 lines.
std::string short_help();

// For --help-all: every flag, with its environment variables.
std::string full_help();

}  // namespace reprise::cli
