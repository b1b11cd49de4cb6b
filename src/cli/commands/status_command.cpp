#include "cli/commands/status_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "cli/args/command_line.h"
#include "cli/http_client.h"
#include "cli/launch/server_probe.h"
#include "cli/number_text.h"

namespace reprise::cli {
namespace {

using StatusJson = nlohmann::ordered_json;

constexpr const char* kStatusUsage =
    R"(Usage: reprise status [--host HOST] [--port N] [--api-key KEY] [--json]
Prints a running server's models, your open requests and the cache. It wakes and loads no model.

  --host HOST, --port N   as for the server (127.0.0.1, 8080)
  --api-key KEY           if the server needs one; or --api-key-file FILE, or $LLAMA_API_KEY
  --json                  prints one JSON object
)";

// Only the flags that say where the server is and give its key are accepted. If `status -m FILE`
// were accepted, it would seem to choose a model.
ServerAddress address_to_ask(CommandWords words) {
  CommandWords flags;
  for (const char* flag : {"--host", "--port", "--api-key", "--api-key-file"}) {
    if (const auto value = take_value(words, flag)) flags.insert(flags.end(), {flag, *value});
  }
  if (!words.empty()) {
    throw Error::invalid(
        "status", fmt::format("does not take {:?}; see `reprise status --help`", words.front()));
  }
  return address_in(parse_command_line(flags));
}

Error not_reprise(const ServerAddress& address) {
  return Error::failed("the server at " + address.url() + " is not Reprise, or not this version");
}

// Parses the body of an answer with status 200. For any other status it throws an Error that says
// what to do.
StatusJson body_of(const HttpAnswer& answer, const ServerAddress& address) {
  const std::string url = address.url();
  switch (answer.status) {
    case 200:
      return StatusJson::parse(answer.body);
    case 0:
      throw Error::failed("no server answers at " + url +
                          "; start one, or name its address with --host and --port");
    case 401:
      throw Error::failed(
          fmt::format("the server at {} {}; give its key with --api-key or $LLAMA_API_KEY", url,
                      address.key.empty() ? "needs a key" : "refuses this key"));
    case 403:
      throw Error::failed("the server at " + url + " refuses this host name; see --allowed-hosts");
    default:
      throw not_reprise(address);
  }
}

// Returns each model's /cache/state, without the trees of cached prompts and the past requests.
StatusJson ask_models(const ServerAddress& address) {
  StatusJson models = StatusJson::array();
  const HttpAnswer listed = ask_server(address, "/v1/models");
  if (listed.status == 503) {  // a server for one model is still loading it
    models.push_back({{"model", nullptr}, {"status", "loading"}});
    return models;
  }
  const StatusJson body = body_of(listed, address);
  for (const StatusJson& model : body.at("data")) {
    if (model.at("owned_by") != "reprise") throw not_reprise(address);
    const std::string path =
        "/cache/state?model=" + escape_value(model.at("id").get<std::string>());
    StatusJson state = body_of(ask_server(address, path), address);
    state.erase("trees");
    state.erase("requests");
    models.push_back(std::move(state));
  }
  return models;
}

// A count with commas between its thousands.
std::string grouped(const StatusJson& count) {
  return in_thousands(count.get<double>());
}

std::string open_request_text(const StatusJson& request) {
  std::string text;
  if (request.at("stage") == "queued") {
    text = grouped(request.at("prompt_tokens")) + " prompt tokens, queued";
    if (const StatusJson& reason = request.at("waiting_for"); !reason.is_null())
      text += " (" + reason.get<std::string>() + ")";
  } else if (request.at("stage") == "prompt") {
    text = fmt::format("prefill at {} of {} tokens", grouped(request.at("done")),
                       grouped(request.at("prompt_tokens")));
  } else {
    text = fmt::format("decode, {} generated", grouped(request.at("generated")));
  }
  if (const StatusJson& speed = request.at("tokens_per_second"); !speed.is_null())
    text += fmt::format(", {:.1f} tok/s", speed.get<double>());
  if (const StatusJson& left = request.at("seconds_left"); !left.is_null())
    text += fmt::format(", about {} left", duration_text(left));
  const StatusJson& client = request.at("client");
  return fmt::format("  request {} to {}{}, open for {}: {}\n",
                     request.at("request_id").get<std::string>(),
                     request.at("route").get<std::string>(),
                     client.is_null() ? "" : " from " + client.get<std::string>(),
                     duration_text(request.at("seconds")), text);
}

// The bytes that each tier of the cache holds, and its budget.
std::string tiers_text(const StatusJson& tiers) {
  // A budget from here up is `--cache-ram -1`, and is not shown.
  constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 53U;
  std::vector<std::string> parts;
  for (const auto& [name, use] : tiers.items()) {
    if (name == "bucket") continue;  // the server does not know the bucket's size
    const auto budget = use.at("budget").get<std::uint64_t>();
    parts.push_back(fmt::format("{} {}", name == "ram" ? "RAM" : name, size_text(use.at("bytes"))));
    if (budget > 0 && budget < kNoLimit) parts.back() += " of " + size_text(budget);
  }
  return fmt::format("  cache: {}\n", fmt::join(parts, ", "));
}

std::string totals_text(const StatusJson& totals) {
  const auto requests = totals.at("requests").get<std::int64_t>();
  if (requests == 0) return "";
  const auto prompts =
      totals.at("reused").get<std::int64_t>() + totals.at("read").get<std::int64_t>();
  const StatusJson& seconds = totals.at("seconds");
  return fmt::format(
      "  so far: {} request{}; {} of {} prompt tokens cached ({} from the disk, {} from other "
      "conversations)\n"
      "  time: waiting {}, restore {}, prefill {}, decode {}; saved {} against {}\n",
      grouped(requests), requests == 1 ? "" : "s", grouped(totals.at("reused")), grouped(prompts),
      grouped(totals.at("reused_from_disk")), grouped(totals.at("reused_from_other")),
      duration_text(seconds.at("waiting")), duration_text(seconds.at("restoring")),
      duration_text(seconds.at("prefill")), duration_text(seconds.at("decode")),
      duration_text(totals.at("seconds_saved")), totals.at("saved_against").get<std::string>());
}

std::string model_text(const StatusJson& state) {
  const StatusJson& name = state.at("model");
  std::string text = fmt::format("{}: {}", name.is_null() ? "the model" : name.get<std::string>(),
                                 state.at("status").get<std::string>());
  if (state.contains("context")) {
    text += fmt::format(", with a context of {} tokens; {} running", grouped(state["context"]),
                        grouped(state.at("running")));
  }
  if (state.value("waiting", 0) > 0) text += fmt::format(", {} waiting", grouped(state["waiting"]));
  text += '\n';
  for (const StatusJson& request : state.value("active", StatusJson::array()))
    text += open_request_text(request);
  if (state.contains("homes")) text += tiers_text(state["homes"]);
  if (state.contains("totals")) text += totals_text(state["totals"]);
  return text;
}

}  // namespace

int status_command(CommandWords words) {
  if (take_help_switch(words)) {
    fmt::print("{}", kStatusUsage);
    return EXIT_SUCCESS;
  }
  const bool as_json = take_switch(words, "--json");
  const ServerAddress address = address_to_ask(std::move(words));
  try {
    const StatusJson models = ask_models(address);
    std::string text = "Reprise at " + address.url() + (models.empty() ? " has no model\n" : "\n");
    for (const StatusJson& state : models) text += model_text(state);
    if (as_json) text = StatusJson{{"url", address.url()}, {"models", models}}.dump(2) + '\n';
    fmt::print("{}", text);
  } catch (const StatusJson::exception&) {
    throw not_reprise(address);
  }
  return EXIT_SUCCESS;
}

}  // namespace reprise::cli
