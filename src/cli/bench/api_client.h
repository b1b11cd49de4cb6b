// The HTTP client with which `reprise bench` talks to any OpenAI-compatible server, and helpers
// that pick fields out of the JSON answers.
#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace reprise::cli::bench {

using Json = nlohmann::ordered_json;

struct ApiAnswer {
  int status = 0;  // 0 if there was no answer
  // Empty on success. It includes the server's own message, if there is one.
  std::string failure;
  Json body;  // null unless the whole body is JSON
};

// One server's address and API key. It holds no connection, so it can be copied, and any thread may
// call it. Calls block. A failed call is reported in the ApiAnswer, and does not throw.
class ApiClient {
 public:
  // Accepts `localhost:11434` as well as `http://localhost:11434/v1/`. Throws an Error if `url` is
  // malformed. `key` may be empty.
  ApiClient(std::string_view url, std::string key);

  // The URL to show to the user. It has no /v1, and no user name or password.
  const std::string& address() const { return address_; }

  ApiAnswer get(const std::string& path) const;
  ApiAnswer post(const std::string& path, const Json& body) const;
  // Posts `body`, and calls `on_event` with each server-sent event that is a JSON object, as it
  // arrives. A stop signal, such as Ctrl-C, closes the connection.
  ApiAnswer stream(const std::string& path, const Json& body,
                   const std::function<void(const Json&)>& on_event) const;

 private:
  // Sends a GET if `body` is null, and a POST otherwise. `on_event` may be null.
  ApiAnswer call(const std::string& path, const Json& body,
                 const std::function<void(const Json&)>& on_event) const;

  std::string request_base_;  // like address_, but with the user name and password
  std::string address_;
  std::string key_;
  bool is_loopback_ = false;
};

// These return the value at a JSON pointer, such as "/usage/prompt_tokens". Servers may leave out
// any field, so a value that is missing or has another type gives an empty result. text_at()
// replaces control characters with spaces, because the text is printed to a terminal. number_at()
// also rejects numbers that are negative or too large to be a count.
std::string text_at(const Json& json, const char* pointer);
std::optional<double> number_at(const Json& json, const char* pointer);
Json list_at(const Json& json, const char* pointer);

// The error message in an answer's body or in an event, or empty if it has none.
std::string error_in(const Json& json);

}  // namespace reprise::cli::bench
