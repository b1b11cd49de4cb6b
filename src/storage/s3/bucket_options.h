#pragma once

#include <string>

namespace reprise::storage {

// Where a bucket is, and who asks. Nothing else is consulted: no profile and no instance metadata.
struct BucketOptions {
  std::string url;       // s3://BUCKET/PREFIX
  std::string endpoint;  // empty is AWS's own for the region
  std::string region;    // empty is us-east-1
  std::string access_key;
  std::string secret_key;
  std::string session_token;  // may be empty
  std::string authorities;    // a file of certificates to trust; empty is libcurl's
};

struct BucketAddress {
  std::string base;    // the bucket's own URL, without a slash at its end
  std::string prefix;  // of every object's key: empty, or with a slash at its end
  std::string region;
};

// Throws a kInvalid Error that names the flag or variable at fault.
BucketAddress address_of(const BucketOptions& options);

}  // namespace reprise::storage
