// Finds out which program a server is, and which model and context it has, for `reprise bench`.
// Each program has its own routes for that, and may leave out any fact.
#pragma once

#include <optional>
#include <string>

#include "cli/bench/api_client.h"
#include "cli/bench/model_match.h"

namespace reprise::cli::bench {

inline constexpr const char* kReprise = "Reprise";

struct ServerFacts {
  std::string program;  // kReprise, llama-server, Ollama, LM Studio, or "server" if unknown
  std::string version;  // empty if unknown
  ModelDescription model;
  std::optional<int> context;  // some servers report it only once the model is loaded
};

// How to choose among a server's models.
struct ModelChoice {
  // The model that the user named. If it is empty, the choice is the only model, else one whose
  // name resembles `like`, else the one that is loaded.
  std::string name;
  std::string like;      // the other server's model, or empty
  std::string flag;      // the flag that sets `name`, for error messages
  std::string key_flag;  // the flag that sets the API key, for error messages
};

// Asks the server, and blocks until it has answered. Throws an Error if the server does not answer,
// refuses the key, or has no model that is the clear choice.
ServerFacts ask_facts(const ApiClient& api, const ModelChoice& choice);

}  // namespace reprise::cli::bench
