// Runs a target on the seeds in one folder, with any compiler.
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "fuzz/target.h"

int main(int argc, char** argv) try {
  using reprise::fuzz::require;
  require(argc == 2 && !std::filesystem::is_empty(argv[1]), "give one folder of seeds");
  for (const auto& seed : std::filesystem::directory_iterator(argv[1])) {
    std::cerr << seed.path().string() << '\n';
    std::ostringstream input;
    input << std::ifstream(seed.path(), std::ios::binary).rdbuf();
    require(reprise::fuzz::run(input.view()), "a seed must get through the parser");
  }
} catch (const std::exception& error) {
  std::cerr << "failed: " << error.what() << '\n';
  return 1;
}
