// The table of coding agents, and how each is pointed at a server.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

// Its texts may hold these placeholders:
//   <url>  <model>  <key>  <context>  <output>
//   <model_escaped>  <key_escaped>  for use inside a JSON string
//   <inputs>       ["text"] or ["text", "image"]
//   <sees_images>  true or false
//   <folder>       where the files are
struct Agent {
  using Texts = std::map<std::string, std::string>;

  std::string name;  // of its program
  std::string install;
  // With less, it compacts again within a few steps of a compaction, or cannot start.
  int least_context = 0;
  bool needs_tools = true;
  std::string resume;  // the arguments that continue its latest session in this folder
  std::vector<std::string> arguments;  // before the user's
  Texts environment;                   // an empty value removes the variable
  Texts files;

  // A variable that holds JSON settings, or names a file of them. It has room for one set, so
  // `settings` are laid over those that it would have given.
  struct Overlay {
    std::string variable;
    std::string default_file;  // empty if the variable holds the text itself
    std::string settings;
  } overlay;
};

std::span<const Agent> known_agents();

}  // namespace reprise::cli
