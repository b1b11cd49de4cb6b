#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace reprise::storage {

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;  // may be empty
};

// Where a bucket is, and who asks.
struct BucketOptions {
  std::string url;       // s3://BUCKET/PREFIX
  std::string endpoint;  // empty is AWS's own for the region
  std::string region;    // empty is us-east-1
  // Any thread calls it before each round of requests, so they may change. It may throw an Error.
  std::function<Credentials()> credentials;
  std::string authorities;                 // a file of certificates to trust; empty is libcurl's
  std::uint64_t part_bytes = 256U << 20U;  // a larger object is sent in parts: a PUT takes 5 GiB
};

struct BucketAddress {
  std::string base;    // the bucket's own URL, without a slash at its end
  std::string prefix;  // of every object's key: empty, or with a slash at its end
  std::string region;
};

// Throws a kInvalid Error that names the flag or variable at fault.
BucketAddress address_of(const BucketOptions& options);

}  // namespace reprise::storage
