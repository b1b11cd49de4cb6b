#include "cli/http_client.h"

#include <curl/curl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <regex>
#include <thread>

#include "base/bytes.h"
#include "base/error.h"
#include "base/os/system.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

constexpr long kConnectSeconds = 10;
// The pauses between attempts are 1, 2, 4 and 8 seconds.
constexpr std::chrono::seconds kLongestPause{8};
// If a server asks for a longer wait than this, the request fails at once.
constexpr std::chrono::seconds kLongestRetryAfter{300};

using Receiver = std::function<bool(std::string_view)>;

std::size_t pass_to_receiver(char* data, std::size_t /*one*/, std::size_t size, void* receiver) {
  return (*static_cast<Receiver*>(receiver))({data, size}) ? size : 0;
}

int on_progress(void* request, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return static_cast<const HttpRequest*>(request)->is_abandoned() ? 1 : 0;
}

// Searches the last answer's headers that have this name for `pattern`, and returns its first
// group, or empty.
std::string find_in_header(CURL* curl, const char* name, const char* pattern) {
  constexpr std::size_t kLongestHeader = 4096;  // std::regex recurses for each character
  curl_header* header = nullptr;
  for (std::size_t i = 0; curl_easy_header(curl, name, i, CURLH_HEADER, -1, &header) == CURLHE_OK;
       ++i) {
    const std::string value = std::string(header->value).substr(0, kLongestHeader);
    if (std::smatch match; std::regex_search(value, match, std::regex(pattern))) return match[1];
  }
  return "";
}

// How long the server asks clients to wait. Beside Retry-After, Hugging Face sends `RateLimit:
// "api";r=0;t=55`, which says that no request is left for the next 55 seconds.
std::chrono::seconds wait_asked_for(CURL* curl) {
  curl_off_t wait = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait);
  const std::string reset = find_in_header(curl, "RateLimit", R"(;\s*r=0\s*;\s*t=(\d{1,9}))");
  return std::chrono::seconds(std::max<curl_off_t>(wait, reset.empty() ? 0 : to_int(reset)));
}

HttpResult send_once(const HttpRequest& request, Receiver receive) {
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (curl == nullptr) throw Error::failed("cannot start libcurl");

  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "reprise/" REPRISE_VERSION);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  // libcurl has no timeout for a stall, so ask for at least one byte a second over that time.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.longest_stall.count()));
  curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.offset));
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, pass_to_receiver);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receive);
  if (request.is_direct) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  const std::string authorities = default_authorities();
  if (!authorities.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, authorities.c_str());
  if (!request.bearer.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.bearer.c_str());
  }
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> json_type(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (request.json.empty()) {
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  } else {
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, json_type.get());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.json.c_str());
  }
  if (request.is_abandoned) {
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &request);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  }

  const CURLcode code = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  HttpResult result{.status = static_cast<int>(status), .range_ignored = code == CURLE_RANGE_ERROR};
  result.retry_after = wait_asked_for(curl);
  result.next_page = find_in_header(curl, "Link", R"(<([^>]*)>[^<]*;\s*rel="?next\b)");
  if (code != CURLE_OK) {
    result.failure = reason.front() != '\0' ? reason.data() : curl_easy_strerror(code);
  }
  return result;
}

}  // namespace

std::string server_url(const std::string& host, int port) {
  const bool ipv6 = host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}", ipv6 ? "[" + host + "]" : host, port);
}

// A libcurl that was copied out of a conda environment still looks for its certificates in that
// environment, which does not exist on the user's machine.
std::string default_authorities() {
  if (std::string named = env_variable("SSL_CERT_FILE"); !named.empty()) return named;
  const char* own = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (kIsWindows || own == nullptr || std::ifstream(own).is_open()) return {};
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::ifstream(path).is_open()) return path;
  }
  return {};
}

HttpResult http_get(const HttpRequest& request, Receiver receive) {
  for (std::chrono::seconds pause(1);; pause *= 2) {
    HttpResult result = send_once(request, std::ref(receive));
    const bool is_busy = result.status == 429 || (result.status >= 500 && result.status != 501);
    if (!is_busy || pause > kLongestPause || result.retry_after > kLongestRetryAfter) return result;
    const std::chrono::seconds wait = std::max(pause, result.retry_after);
    spdlog::info("the hub answered {}; trying again in {} s", result.status, wait.count());
    std::this_thread::sleep_for(wait);
  }
}

HttpAnswer http_call(const HttpRequest& request,
                     const std::function<void(std::string_view)>& on_data) {
  constexpr std::size_t kLongestBody = 16 * kMiB;
  std::string body;
  const HttpResult result = send_once(request, [&](std::string_view piece) {
    body += piece;
    if (on_data) on_data(body);
    return body.size() < kLongestBody;
  });
  return {.status = result.status, .failure = result.failure, .body = std::move(body)};
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const std::string& segment : split(path, '/')) {
    escaped += (escaped.empty() ? "" : "/") + escape_value(segment);
  }
  return escaped;
}

std::string escape_value(const std::string& value) {
  const std::unique_ptr<char, void (*)(void*)> text(curl_easy_escape(nullptr, value.c_str(), 0),
                                                    curl_free);
  return text.get();
}

}  // namespace reprise::cli
