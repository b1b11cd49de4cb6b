// What a server says of itself. Each kind has its own routes for that, and leaves some out.
#pragma once

#include <optional>
#include <string>

#include "cli/bench/api.h"
#include "cli/bench/model_match.h"

namespace reprise::cli::bench {

inline constexpr const char* kReprise = "Reprise";

struct ServerFacts {
  std::string program;  // kReprise, llama-server, Ollama, LM Studio, or "server"
  std::string version;  // or empty
  ModelDescription model;
  std::optional<int> context;  // some tell it only once the model is loaded
};

struct ModelChoice {
  std::string name;  // empty takes the only one, one like `like`, or the one that is loaded
  std::string like;  // the other server's model, or empty
  std::string flag;  // that gives `name`, for errors
  std::string key_flag;
};

// Throws an Error if the server does not answer, wants a key, or has no model that is the clear
// choice.
ServerFacts ask_facts(const ApiClient& api, const ModelChoice& choice);

}  // namespace reprise::cli::bench
