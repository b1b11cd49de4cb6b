// Signed HTTP requests to a bucket, many at once, on connections that are kept open.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "storage/s3/bucket_options.h"

namespace reprise::storage {

// When to give up on some requests.
struct Timeout {
  using Clock = std::chrono::steady_clock;

  Clock::time_point deadline = Clock::time_point::max();
  std::chrono::seconds silence{2};  // in which none of them moves a byte
  std::stop_token stop;
};

// A request, and then its answer.
struct Exchange {
  const char* method = "GET";
  std::string url;
  std::uint64_t offset = 0;      // of the first byte that is asked for, or sent from `body`
  std::vector<ByteRange> into;   // what is asked for fills these in turn
  std::istream* body = nullptr;  // exchanges that run together may share one
  std::uint64_t body_bytes = 0;

  long status = 0;  // stays 0 unless a whole answer came
  std::string failure;
  std::size_t filled = 0;  // bytes of `into`
  std::string text;        // any other answer
  std::string etag;
};

// Any thread may call it.
class Connections {
 public:
  Connections(BucketOptions options, const std::string& region);

  // Returns when each has an answer or a failure. Throws an Error if patience runs out before.
  void run(std::span<Exchange* const> exchanges, const Timeout& timeout);

 private:
  using Multi = std::shared_ptr<void>;  // libcurl's, which owns the open connections

  Multi borrow();

  BucketOptions options_;
  std::string signing_;
  std::mutex mutex_;
  std::vector<Multi> idle_;
};

// As SigV4 wants it: all but letters, digits and `-._~`.
std::string percent_encoded(std::string_view text);

}  // namespace reprise::storage
