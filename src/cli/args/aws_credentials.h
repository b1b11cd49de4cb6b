// Finds the credentials and the region for --cache-url where AWS's own tools look for them: in the
// AWS_ environment variables, and in ~/.aws/credentials and ~/.aws/config.
#pragma once

#include <functional>
#include <string>

#include "storage/s3/bucket_options.h"

namespace reprise::cli {

// Returns a function that gives the credentials. They come from the AWS_ variables if those have a
// key. Otherwise each call reads the shared credentials file, so rotated credentials take effect
// without a restart. The function throws a kInvalid Error, which quotes no secret, if they are
// missing or malformed. Any thread may call it.
std::function<storage::Credentials()> aws_credentials();

// The region in the AWS_ variables, or else the profile's region in the shared files, or else
// empty.
std::string aws_region();

}  // namespace reprise::cli
