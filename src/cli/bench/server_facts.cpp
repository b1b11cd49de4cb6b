#include "cli/bench/server_facts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "cli/download/http_client.h"

namespace reprise::cli::bench {
namespace {

// A model of /v1/models, with what the server's own routes add.
struct Offer {
  ModelFacts model;
  std::optional<double> context;
  bool is_loaded = false;
};

// From a label such as "8.2B", "135M" or "26B-A4B".
std::optional<double> labelled_parameters(const std::string& label) {
  char* unit = nullptr;
  const double count = std::strtod(label.c_str(), &unit);
  if (count > 0 && *unit == 'B') return count * 1e9;
  if (count > 0 && *unit == 'M') return count * 1e6;
  return std::nullopt;
}

Json listed_models(const Api& api, const ModelChoice& choice) {
  const Answer answer = api.get("/v1/models");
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

std::vector<Offer> offers_in(const Json& listed) {
  std::vector<Offer> offers;
  for (const Json& one : listed) {
    offers.push_back({.model = {.name = text_at(one, "/id"),
                                .parameters = number_at(one, "/meta/n_params"),
                                .weight_bytes = number_at(one, "/meta/size")},
                      .context = number_at(one, "/max_model_len"),  // vLLM's
                      .is_loaded = text_at(one, "/status/value") == "loaded"});
  }
  return offers;
}

// Ollama takes a name without its tag for the latest.
Offer* offer_named(std::vector<Offer>& offers, const std::string& name) {
  const auto found = std::ranges::find_if(offers, [&](const Offer& one) {
    return one.model.name == name || one.model.name == name + ":latest";
  });
  return found == offers.end() ? nullptr : &*found;
}

void add_ollamas(const Api& api, std::vector<Offer>& offers) {
  for (const Json& one : list_at(api.get("/api/ps").body, "/models")) {
    Offer* offer = offer_named(offers, text_at(one, "/name"));
    if (offer == nullptr) continue;
    offer->is_loaded = true;
    offer->context = number_at(one, "/context_length");
    offer->model.parameters = labelled_parameters(text_at(one, "/details/parameter_size"));
    offer->model.quantisation = text_at(one, "/details/quantization_level");
  }
}

void add_lm_studios(const Json& models, std::vector<Offer>& offers) {
  for (const Json& one : models) {
    for (const Json& instance : list_at(one, "/loaded_instances")) {
      Offer* offer = offer_named(offers, text_at(instance, "/id"));
      if (offer == nullptr) continue;
      offer->is_loaded = true;
      offer->context = number_at(instance, "/config/context_length");
      offer->model.parameters = labelled_parameters(text_at(one, "/params_string"));
      offer->model.quantisation = text_at(one, "/quantization/name");
    }
  }
}

// Names the program, and adds what its own routes say to `offers`.
ServerFacts identify(const Api& api, const Json& listed, std::vector<Offer>& offers) {
  const std::string owner = text_at(listed, "/0/owned_by");
  if (owner == "reprise") return {.program = kReprise};
  if (owner == "llamacpp") return {.program = "llama-server"};
  if (std::string version = text_at(api.get("/api/version").body, "/version"); !version.empty()) {
    add_ollamas(api, offers);
    return {.program = "Ollama", .version = std::move(version)};
  }
  const Json models = list_at(api.get("/api/v1/models").body, "/models");
  if (text_at(models, "/0/key").empty()) return {.program = "server"};
  add_lm_studios(models, offers);
  return {.program = "LM Studio"};
}

Offer choose_offer(const Api& api, std::vector<Offer> offers, const ModelChoice& choice) {
  if (!choice.name.empty()) {
    const Offer* named = offer_named(offers, choice.name);
    if (named != nullptr) return *named;
    // It may be an alias. If not, the server says so itself.
    return {.model = {.name = choice.name}};
  }
  const auto rank = [&](const Offer& one) {
    const bool only_embeds = one.model.name.find("embed") != std::string::npos;
    return std::tuple(!only_embeds, are_names_alike(one.model.name, choice.like), one.is_loaded);
  };
  std::ranges::stable_sort(offers, std::greater(), rank);
  if (offers.size() == 1 || (offers.size() > 1 && rank(offers[0]) > rank(offers[1])))
    return offers[0];
  std::vector<std::string> names;
  names.reserve(offers.size());
  for (const Offer& one : offers) names.push_back(one.model.name);
  const std::string has = offers.empty() ? "lists no model at /v1/models"
                                         : fmt::format("has {}", fmt::join(names, ", "));
  throw Error::failed(
      fmt::format("the server at {} {}; name one with {} NAME", api.address(), has, choice.flag));
}

}  // namespace

ServerFacts ask_facts(const Api& api, const ModelChoice& choice) {
  const Json listed = listed_models(api, choice);
  std::vector<Offer> offers = offers_in(listed);
  ServerFacts facts = identify(api, listed, offers);
  Offer offer = choose_offer(api, std::move(offers), choice);
  if (facts.program == kReprise || facts.program == "llama-server") {
    const Json props =
        api.get("/props?autoload=false&model=" + escape_value(offer.model.name)).body;
    facts.version = text_at(props, "/build_info");
    offer.context = number_at(props, "/default_generation_settings/n_ctx");
    const std::string path = text_at(props, "/model_path");
    offer.model.file = path.substr(path.find_last_of("/\\") + 1);
  }
  facts.model = offer.model;
  if (offer.context > 0) facts.context = static_cast<int>(std::min(*offer.context, 1e9));
  return facts;
}

}  // namespace reprise::cli::bench
