#include "cli/bench/api_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <utility>

#include "base/os/system.h"
#include "cli/http_client.h"
#include "cli/launch/server_probe.h"
#include "cli/values.h"

namespace reprise::cli::bench {
namespace {

// A server may send nothing while it loads a model or prefills.
constexpr std::chrono::minutes kLongestSilence{20};

const Json& json_at(const Json& json, const char* pointer) {
  static const Json kAbsent;
  const Json::json_pointer path(pointer);
  return json.contains(path) ? json.at(path) : kAbsent;
}

Json json_or_null(std::string_view text) {
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return json.is_discarded() ? Json() : json;
}

// Parses the complete lines of a server-sent event stream from offset `from`, and calls `on_event`
// for each JSON object. Returns the offset of the first incomplete line.
std::size_t parse_events(std::string_view text, std::size_t from,
                         const std::function<void(const Json&)>& on_event) {
  constexpr std::string_view kData = "data:";
  for (std::size_t end = 0; (end = text.find('\n', from)) != std::string_view::npos;) {
    const std::string_view line = text.substr(from, end - from);
    from = end + 1;
    if (!line.starts_with(kData)) continue;
    if (const Json event = json_or_null(line.substr(kData.size())); event.is_object())
      on_event(event);
  }
  return from;
}

}  // namespace

ApiClient::ApiClient(std::string_view url, std::string key) : key_(std::move(key)) {
  constexpr std::size_t kLongestUrl = 1024;  // std::regex recurses for each character
  // The groups are: 1 the scheme, 2 user:password@, 3 the host, 4 :port, and 5 the path before /v1.
  const std::regex shape(R"((https?://)?([^/\s]+@)?(\[[\da-f:.]+\]|\w[\w.-]*)(:\d+)?)"
                         R"(((?:/[^/?#\s]+)*?)(?:/v1(?:/chat/completions)?)?/*)",
                         std::regex::icase);
  const std::string text(trimmed(url));
  std::smatch parts;
  if (text.size() > kLongestUrl || !std::regex_match(text, parts, shape)) {
    throw expected("a URL such as http://localhost:8080", url);
  }
  const std::string scheme = parts[1].matched ? parts.str(1) : "http://";
  const std::string host = parts.str(3);
  const std::string rest = host + parts.str(4) + parts.str(5);
  request_base_ = scheme + parts.str(2) + rest;
  address_ = scheme + rest;
  is_loopback_ = host == "[::1]" || ServerAddress{.host = host}.is_loopback();
}

ApiAnswer ApiClient::get(const std::string& path) const {
  return call(path, Json(), nullptr);
}

ApiAnswer ApiClient::post(const std::string& path, const Json& body) const {
  return call(path, body, nullptr);
}

ApiAnswer ApiClient::stream(const std::string& path, const Json& body,
                            const std::function<void(const Json&)>& on_event) const {
  return call(path, body, on_event);
}

ApiAnswer ApiClient::call(const std::string& path, const Json& body,
                          const std::function<void(const Json&)>& on_event) const {
  HttpRequest request{.url = request_base_ + path, .bearer = key_, .is_direct = is_loopback_};
  if (!body.is_null()) request.json = body.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (on_event) {
    request.longest_stall = kLongestSilence;
    request.is_abandoned = [] { return wait_for_stop_signal({}); };
  }
  std::size_t parsed = 0;
  const HttpAnswer result = http_call(request, [&](std::string_view body_so_far) {
    if (on_event) parsed = parse_events(body_so_far, parsed, on_event);
  });
  ApiAnswer answer{
      .status = result.status, .failure = result.failure, .body = json_or_null(result.body)};
  const std::string message = error_in(answer.body);
  if (result.status >= 300 || !message.empty()) {
    answer.failure =
        fmt::format("status {}{}{}", result.status, message.empty() ? "" : ": ", message);
  }
  return answer;
}

std::string text_at(const Json& json, const char* pointer) {
  const Json& value = json_at(json, pointer);
  std::string text = value.is_string() ? value.get<std::string>() : "";
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

std::optional<double> number_at(const Json& json, const char* pointer) {
  constexpr double kLargestCount = 1e15;
  const Json& value = json_at(json, pointer);
  if (!value.is_number() || value < 0 || value > kLargestCount) return std::nullopt;
  return value.get<double>();
}

Json list_at(const Json& json, const char* pointer) {
  const Json& value = json_at(json, pointer);
  return value.is_array() ? value : Json::array();
}

std::string error_in(const Json& json) {
  const std::string message = text_at(json, "/error/message");
  return message.empty() ? text_at(json, "/error") : message;
}

}  // namespace reprise::cli::bench
