#include "server/http/client_label.h"

#include <httplib.h>

#include <algorithm>
#include <format>
#include <string_view>

namespace reprise::server {

void take_client_prefix(httplib::Request& request) {
  constexpr std::string_view kPrefix = "/client/";
  std::string& target = request.target;
  if (!target.starts_with(kPrefix)) return;
  const std::size_t end = target.find_first_of("/?", kPrefix.size());
  if (end == std::string::npos || target[end] != '/') return;
  const std::string label = target.substr(kPrefix.size(), end - kPrefix.size());
  request.headers.erase(kClientHeader);
  request.headers.emplace(kClientHeader, httplib::decode_path_component(label));
  target.erase(0, end);
  request.path = httplib::decode_path_component(target.substr(0, target.find('?')));
}

std::optional<Failure> check_client_label(const httplib::Request& request) {
  constexpr std::size_t kLongestLabel = 64;
  const std::string label = client_label(request);
  const auto is_visible = [](unsigned char c) { return c > ' ' && c <= '~'; };
  if (label.size() <= kLongestLabel && std::ranges::all_of(label, is_visible)) return std::nullopt;
  return Failure{.status = httplib::BadRequest_400,
                 .message = std::format("{}: must be at most {} visible ASCII characters",
                                        kClientHeader, kLongestLabel),
                 .field = kClientHeader};
}

// This avoids get_header_value(), which would cut the label at a NUL.
std::string client_label(const httplib::Request& request) {
  const auto header = request.headers.find(kClientHeader);
  return header == request.headers.end() ? "" : header->second;
}

}  // namespace reprise::server
