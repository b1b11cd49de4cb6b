// What `launch` and `status` ask a server over HTTP.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace reprise::cli {

struct Settings;

struct ServerAddress {
  std::string host;
  int port = 0;
  std::string key;    // or empty
  std::string model;  // to choose, if it is a router. Empty takes one that is loaded

  std::string url() const;
  bool is_loopback() const;
};

// Where a server that was started with these settings is reached.
ServerAddress address_in(const Settings& settings);

struct ServerAnswer {
  int status = 0;    // 0 if there was none
  std::string body;  // empty unless it succeeded
};

// One GET, with the endpoint's key.
ServerAnswer ask_server(const ServerAddress& address, const std::string& path);

struct RemoteModel {
  std::string name;
  std::filesystem::path path;
  int context = 0;
  int trained_context = 0;  // 0 if it is not known
  int reply_limit = -1;     // from -n; negative if there is none
  bool sees_images = false;
  bool chats = false;
  bool calls_tools = false;
};

struct ProbeResult {
  enum class Found : std::uint8_t { kNothing, kOtherProgram, kNeedsKey, kLoading, kReady };

  Found found = Found::kNothing;
  RemoteModel model;  // if it is ready
};

// Throws an Error if a router lacks the model, or cannot load it.
ProbeResult probe_server(const ServerAddress& address);

// Of one client's requests, to any model. The two parts of `reused` do not overlap.
struct ClientTotals {
  std::int64_t requests = 0;
  std::int64_t reused = 0;
  std::int64_t reused_from_disk = 0;
  std::int64_t reused_from_other = 0;
  std::int64_t prefilled = 0;
  double seconds_saved = 0;  // against no cache
};

// Empty if the server does not answer.
std::optional<ClientTotals> ask_totals(const ServerAddress& address, const std::string& client);

}  // namespace reprise::cli
