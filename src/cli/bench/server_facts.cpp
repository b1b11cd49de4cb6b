#include "cli/bench/server_facts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "cli/http_client.h"

namespace reprise::cli::bench {
namespace {

// A model in /v1/models, with the details that the program's own routes add.
struct ListedModel {
  ModelDescription model;
  std::optional<double> context;
  bool is_loaded = false;
};

// The number of parameters in a label such as "8.2B", "135M" or "26B-A4B".
std::optional<double> labelled_parameters(const std::string& label) {
  char* unit = nullptr;
  const double count = std::strtod(label.c_str(), &unit);
  if (count > 0 && *unit == 'B') return count * 1e9;
  if (count > 0 && *unit == 'M') return count * 1e6;
  return std::nullopt;
}

Json ask_model_list(const ApiClient& api, const ModelChoice& choice) {
  const ApiAnswer answer = api.get("/v1/models");
  const std::string& url = api.address();
  if (answer.status == 0) throw Error::failed("nothing answers at " + url + ": " + answer.failure);
  if (answer.status == 401 || answer.status == 403) {
    throw Error::failed(
        fmt::format("the server at {} refuses the request ({}); give its key with {}", url,
                    answer.failure, choice.key_flag));
  }
  if (answer.status == 503) throw Error::failed("the server at " + url + " is not ready yet");
  return list_at(answer.body, "/data");
}

std::vector<ListedModel> parse_listed_models(const Json& listed) {
  std::vector<ListedModel> candidates;
  for (const Json& one : listed) {
    candidates.push_back({.model = {.name = text_at(one, "/id"),
                                    .parameters = number_at(one, "/meta/n_params"),
                                    .weight_bytes = number_at(one, "/meta/size")},
                          .context = number_at(one, "/max_model_len"),  // vLLM's
                          .is_loaded = text_at(one, "/status/value") == "loaded"});
  }
  return candidates;
}

// Returns null if no model has this name. Ollama lets a name leave out the tag ":latest".
ListedModel* find_listed_model(std::vector<ListedModel>& candidates, const std::string& name) {
  const auto found = std::ranges::find_if(candidates, [&](const ListedModel& one) {
    return one.model.name == name || one.model.name == name + ":latest";
  });
  return found == candidates.end() ? nullptr : &*found;
}

void add_ollama_details(const ApiClient& api, std::vector<ListedModel>& candidates) {
  for (const Json& one : list_at(api.get("/api/ps").body, "/models")) {
    ListedModel* listed_model = find_listed_model(candidates, text_at(one, "/name"));
    if (listed_model == nullptr) continue;
    listed_model->is_loaded = true;
    listed_model->context = number_at(one, "/context_length");
    listed_model->model.parameters = labelled_parameters(text_at(one, "/details/parameter_size"));
    listed_model->model.quantisation = text_at(one, "/details/quantization_level");
  }
}

void add_lm_studio_details(const Json& models, std::vector<ListedModel>& candidates) {
  for (const Json& one : models) {
    for (const Json& instance : list_at(one, "/loaded_instances")) {
      ListedModel* listed_model = find_listed_model(candidates, text_at(instance, "/id"));
      if (listed_model == nullptr) continue;
      listed_model->is_loaded = true;
      listed_model->context = number_at(instance, "/config/context_length");
      listed_model->model.parameters = labelled_parameters(text_at(one, "/params_string"));
      listed_model->model.quantisation = text_at(one, "/quantization/name");
    }
  }
}

// Finds out which program the server is. For Ollama and LM Studio it also adds the details of their
// loaded models to `candidates`. `listed` is the `data` of /v1/models.
ServerFacts identify(const ApiClient& api, const Json& listed,
                     std::vector<ListedModel>& candidates) {
  const std::string owner = text_at(listed, "/0/owned_by");
  if (owner == "reprise") return {.program = kReprise};
  if (owner == "llamacpp") return {.program = "llama-server"};
  if (std::string version = text_at(api.get("/api/version").body, "/version"); !version.empty()) {
    add_ollama_details(api, candidates);
    return {.program = "Ollama", .version = std::move(version)};
  }
  const Json models = list_at(api.get("/api/v1/models").body, "/models");
  if (text_at(models, "/0/key").empty()) return {.program = "server"};
  add_lm_studio_details(models, candidates);
  return {.program = "LM Studio"};
}

ListedModel choose_listed_model(const ApiClient& api, std::vector<ListedModel> candidates,
                                const ModelChoice& choice) {
  if (!choice.name.empty()) {
    const ListedModel* named = find_listed_model(candidates, choice.name);
    if (named != nullptr) return *named;
    // The name may be an alias, which is not listed. If it is wrong, the server refuses the first
    // chat.
    return {.model = {.name = choice.name}};
  }
  // Prefer a chat model, then a name like the other server's, then a loaded model. A tie is an
  // error.
  const auto rank = [&](const ListedModel& one) {
    const bool only_embeds = one.model.name.find("embed") != std::string::npos;
    return std::tuple(!only_embeds, are_names_alike(one.model.name, choice.like), one.is_loaded);
  };
  std::ranges::stable_sort(candidates, std::greater(), rank);
  if (candidates.size() == 1 ||
      (candidates.size() > 1 && rank(candidates[0]) > rank(candidates[1])))
    return candidates[0];
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const ListedModel& one : candidates) names.push_back(one.model.name);
  const std::string has = candidates.empty() ? "lists no model at /v1/models"
                                             : fmt::format("has {}", fmt::join(names, ", "));
  throw Error::failed(
      fmt::format("the server at {} {}; name one with {} NAME", api.address(), has, choice.flag));
}

}  // namespace

ServerFacts ask_facts(const ApiClient& api, const ModelChoice& choice) {
  const Json listed = ask_model_list(api, choice);
  std::vector<ListedModel> candidates = parse_listed_models(listed);
  ServerFacts facts = identify(api, listed, candidates);
  ListedModel listed_model = choose_listed_model(api, std::move(candidates), choice);
  if (facts.program == kReprise || facts.program == "llama-server") {
    const Json props =
        api.get("/props?autoload=false&model=" + escape_value(listed_model.model.name)).body;
    facts.version = text_at(props, "/build_info");
    listed_model.context = number_at(props, "/default_generation_settings/n_ctx");
    const std::string path = text_at(props, "/model_path");
    listed_model.model.file = path.substr(path.find_last_of("/\\") + 1);
  }
  facts.model = listed_model.model;
  if (listed_model.context > 0)
    facts.context = static_cast<int>(std::min(*listed_model.context, 1e9));
  return facts;
}

}  // namespace reprise::cli::bench
