// Asks a running Reprise server over HTTP what it serves, for `reprise launch`, `reprise bench` and
// `reprise status`. Every call blocks.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "cli/http_client.h"

namespace reprise::cli {

struct Settings;

// How a client reaches a server.
struct ServerAddress {
  std::string host;
  int port = 0;
  std::string key;    // the API key, or empty
  std::string model;  // the model to ask a router for; empty prefers a loaded one

  std::string url() const;
  bool is_loopback() const;
};

// The address of a server that was started with these settings. A wildcard host becomes loopback.
ServerAddress address_in(const Settings& settings);

// Sends one GET with the address's key.
HttpAnswer ask_server(const ServerAddress& address, const std::string& path);

// What a server reports about the model that it serves.
struct RemoteModel {
  std::string name;
  std::filesystem::path path;
  int context = 0;
  int trained_context = 0;  // 0 if it is not known
  int reply_limit = -1;     // from -n; negative if there is none
  bool sees_images = false;
  bool chats = false;        // false if the model only embeds or ranks
  bool calls_tools = false;  // whether the chat template supports tool calls
};

// What was found at an address.
struct ProbeResult {
  enum class Found : std::uint8_t {
    kNothing,
    kOtherProgram,  // something answers that is not Reprise
    kNeedsKey,      // the key is missing or wrong
    kLoading,
    kReady,
  };

  Found found = Found::kNothing;
  RemoteModel model;  // set only for kReady
};

// Finds out what runs at the address. A router is made to load the model. Throws an Error if a
// router lacks the model, or cannot load it.
ProbeResult probe_server(const ServerAddress& address);

// The sums over one client's requests, to any model. All but `requests` and `seconds_saved` count
// prompt tokens. `reused_from_disk` and `reused_from_other`, which is other conversations, are
// parts of `reused` that do not overlap.
struct ClientTotals {
  std::int64_t requests = 0;
  std::int64_t reused = 0;
  std::int64_t reused_from_disk = 0;
  std::int64_t reused_from_other = 0;
  std::int64_t prefilled = 0;
  double seconds_saved = 0;  // compared with having no cache
};

// Asks for the totals of the requests with this client label. Returns nothing if the server does
// not answer.
std::optional<ClientTotals> ask_totals(const ServerAddress& address, const std::string& client);

}  // namespace reprise::cli
