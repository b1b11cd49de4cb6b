#pragma once

#include <functional>
#include <string>

#include "storage/s3/bucket_options.h"

namespace reprise::cli {

// Gives the credentials in the AWS_ variables, or else those that the shared credentials file has
// at the time of the call. It throws a kInvalid Error, which quotes no secret, if they cannot work.
std::function<storage::Credentials()> aws_credentials();

// The region in the AWS_ variables, or else the profile's in the shared files. Empty if none says.
std::string aws_region();

}  // namespace reprise::cli
