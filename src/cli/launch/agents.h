// The table of the coding agents that `reprise launch` can run, and of how each is pointed at a
// local server.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

// One agent. Its arguments, environment, files and overlay may contain these placeholders, which
// set_up_agent() fills in:
//   <url>  <model>  <key>
//   <context>  <output>             the tokens in the context, and in the longest reply
//   <model_escaped>  <key_escaped>  for use inside a JSON string
//   <inputs>                        ["text"] or ["text", "image"]
//   <sees_images>                   true or false
//   <folder>                        the temporary folder that `files` are written to
struct Agent {
  using Texts = std::map<std::string, std::string>;

  std::string name;     // the name of its program
  std::string install;  // the command that installs it
  // The smallest context in which the agent is usable. With less it cannot start, or it compacts
  // its history again within a few steps of a compaction.
  int least_context = 0;
  bool needs_tools = true;  // whether the chat template must support tool calls
  // The arguments that continue its latest session in the current folder.
  std::string resume;
  std::vector<std::string> arguments;  // placed before the user's
  Texts environment;                   // an empty value removes the variable
  Texts files;                         // by name, the contents of files to write for it

  // For an agent that takes JSON settings through an environment variable. The user may already use
  // that variable, so `settings` are merged into what it would have given.
  struct Overlay {
    std::string variable;  // empty if the agent has no overlay
    // The file that the agent reads if the variable is unset. Empty if the variable holds the JSON
    // itself, and not a path.
    std::string default_file;
    std::string settings;
  } overlay;
};

std::span<const Agent> known_agents();

}  // namespace reprise::cli
