// For test_jinja.py. Reads a template and its variables' JSON text, as a pair on each line, and
// answers each with a line: {"text": ...} or {"error": ...}.
#include <nlohmann/json.hpp>

#include <iostream>
#include <string>

#include "base/error.h"
#include "chat/template/jinja.h"

int main() try {
  using nlohmann::json;
  using reprise::chat::Jinja;
  // Reading flushes the answers, since std::cin is tied to std::cout.
  for (std::string line; std::getline(std::cin, line);) {
    const auto [source, variables] = json::parse(line).get<std::pair<std::string, std::string>>();
    try {
      const std::string text =
          Jinja(source).render(Jinja::variables("{}"), 0, Jinja::variables(variables));
      std::cout << json{{"text", text}} << '\n';
    } catch (const reprise::Error& error) {
      std::cout << json{{"error", error.what()}} << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
