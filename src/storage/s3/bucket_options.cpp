#include "storage/s3/bucket_options.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <string_view>

#include "base/error.h"

namespace reprise::storage {
namespace {

constexpr std::string_view kScheme = "s3://";

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
}

// Normalises the URL's path: no empty segments, and a slash after each of the others.
std::string prefix_of(std::string_view path) {
  std::string prefix;
  for (const auto part : std::views::split(path, '/')) {
    const std::string segment(part.begin(), part.end());
    if (segment == "." || segment == "..") {
      throw Error::invalid("--cache-url", "cannot have `" + segment + "` in its path");
    }
    if (!segment.empty()) prefix += segment + '/';
  }
  return prefix;
}

// At AWS the bucket's name is part of the host, unless it has a dot or an underscore, which AWS's
// wildcard certificate does not match. Then, and at any other endpoint, the name goes in the path.
std::string base_of(std::string endpoint, const std::string& bucket, const std::string& region) {
  if (endpoint.empty()) {
    const std::string host =
        "s3." + region + (region.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com");
    const bool fits_certificate = bucket.find_first_of("._") == std::string::npos;
    return "https://" + (fits_certificate ? bucket + '.' + host : host + '/' + bucket);
  }
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  if ((!endpoint.starts_with("http://") && !endpoint.starts_with("https://")) ||
      endpoint.find_first_of("?#@ ") != std::string::npos) {
    throw Error::invalid("AWS_ENDPOINT_URL", "must be like https://HOST or http://HOST:PORT");
  }
  return endpoint + '/' + bucket;
}

}  // namespace

BucketAddress address_of(const BucketOptions& options) {
  const std::string path =
      options.url.starts_with(kScheme) ? options.url.substr(kScheme.size()) : "";
  const std::string bucket = path.substr(0, path.find('/'));
  if (!is_name(bucket) || bucket.starts_with('.')) {
    throw Error::invalid("--cache-url", "must be like s3://BUCKET or s3://BUCKET/PREFIX");
  }
  const std::string region = options.region.empty() ? "us-east-1" : options.region;
  if (!is_name(region)) throw Error::invalid("AWS_REGION", "must be like us-east-1");
  return {.base = base_of(options.endpoint, bucket, region),
          .prefix = prefix_of(std::string_view(path).substr(bucket.size())),
          .region = region};
}

}  // namespace reprise::storage
