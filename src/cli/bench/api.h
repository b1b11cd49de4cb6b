// JSON over HTTP, to any OpenAI-compatible server.
#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace reprise::cli::bench {

using Json = nlohmann::ordered_json;

struct ApiAnswer {
  int status = 0;       // 0 if there was no answer
  std::string failure;  // the server's own message if it gave one; empty on success
  Json body;            // null unless it is JSON
};

// One server's address and key. It holds no connection. A failed call is an Answer, and never
// throws.
class ApiClient {
 public:
  // Takes `localhost:11434` as well as `http://localhost:11434/v1/`, or throws an Error.
  ApiClient(std::string_view url, std::string key);

  // Without /v1, and without a password that the URL had.
  const std::string& address() const { return address_; }

  ApiAnswer get(const std::string& path) const;
  ApiAnswer post(const std::string& path, const Json& body) const;
  // Gives `take` each server-sent event that is JSON, as it arrives. A stop signal hangs up.
  ApiAnswer stream(const std::string& path, const Json& body,
                   const std::function<void(const Json&)>& on_event) const;

 private:
  ApiAnswer call(const std::string& path, const Json& body,
                 const std::function<void(const Json&)>& on_event) const;

  std::string request_base_;
  std::string address_;
  std::string key_;
  bool is_loopback_ = false;
};

// Servers leave out any field, so these take a JSON pointer and give nothing for another type.
// The text has no control characters, since it goes to a terminal.
std::string text_at(const Json& json, const char* pointer);
std::optional<double> number_at(const Json& json, const char* pointer);
Json list_at(const Json& json, const char* pointer);

// The message of an answer or event that is an error, or empty.
std::string error_in(const Json& json);

}  // namespace reprise::cli::bench
