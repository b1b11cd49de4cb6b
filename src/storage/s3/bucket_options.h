#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace reprise::storage {

// The AWS credentials that requests are signed with.
struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;  // may be empty
};

// Where an S3 bucket is, and how to access it. They come from --cache-url and the usual AWS
// settings.
struct BucketOptions {
  std::string url;       // s3://BUCKET/PREFIX
  std::string endpoint;  // the store's URL; if empty, AWS's own for the region
  std::string region;    // if empty, us-east-1
  // Called before each round of requests, so the credentials may change while the server runs. Any
  // thread may call it, and it may throw an Error.
  std::function<Credentials()> credentials;
  // A file of the certificates to trust. If empty, libcurl's default.
  std::string authorities;
  // A larger object is uploaded in parts of this size, because one PUT takes 5 GiB at most.
  std::uint64_t part_bytes = 256U << 20U;
};

// The options' address, parsed and checked.
struct BucketAddress {
  std::string base;    // the bucket's own URL, without a slash at its end
  std::string prefix;  // of every object's key: empty, or with a slash at its end
  std::string region;
};

// Throws a kInvalid Error that names the flag or variable at fault.
BucketAddress address_of(const BucketOptions& options);

}  // namespace reprise::storage
