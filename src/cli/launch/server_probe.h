// What `launch` and `status` ask a server over HTTP.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace reprise::cli {

struct Settings;

struct Endpoint {
  std::string host;
  int port = 0;
  std::string key;    // or empty
  std::string model;  // to choose, if it is a router. Empty takes one that is loaded

  std::string url() const;
  bool is_loopback() const;
};

// Where a server that was started with these settings is reached.
Endpoint named_endpoint(const Settings& settings);

struct ServerAnswer {
  int status = 0;    // 0 if there was none
  std::string body;  // empty unless it succeeded
};

// One GET, with the endpoint's key.
ServerAnswer ask_server(const Endpoint& endpoint, const std::string& path);

struct ServedModel {
  std::string name;
  std::filesystem::path path;
  int context = 0;
  int trained_context = 0;  // 0 if it is not known
  int reply_limit = -1;     // from -n; negative if there is none
  bool sees_images = false;
  bool chats = false;
  bool calls_tools = false;
};

struct Probe {
  enum class Found : std::uint8_t { kNothing, kOtherProgram, kLocked, kLoading, kReady };

  Found found = Found::kNothing;
  ServedModel model;  // if it is ready
};

// Throws an Error if a router lacks the model, or cannot load it.
Probe probe_server(const Endpoint& endpoint);

// Of one client's requests, to any model. The two parts of `reused` do not overlap.
struct CacheTotals {
  std::int64_t requests = 0;
  std::int64_t reused = 0;
  std::int64_t reused_from_disk = 0;
  std::int64_t reused_from_other = 0;
  std::int64_t prefilled = 0;
  double seconds_saved = 0;  // against no cache
};

// Empty if the server does not answer.
std::optional<CacheTotals> ask_totals(const Endpoint& endpoint, const std::string& client);

}  // namespace reprise::cli
