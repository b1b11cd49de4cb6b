// The HTTP beneath the S3 client: requests that are signed with SigV4, and sent many at once
// through libcurl, on connections that are kept open.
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

// When to give up on a group of requests: at the deadline, after a silence, or when told to stop.
struct Timeout {
  using Clock = std::chrono::steady_clock;

  Clock::time_point deadline = Clock::time_point::max();
  std::chrono::seconds silence{2};  // the longest time in which no request moves a byte
  std::stop_token stop;
};

// One HTTP request and its answer. The caller fills in the first group of fields, and
// Connections::run the second.
struct Exchange {
  const char* method = "GET";
  std::string url;
  std::uint64_t offset = 0;      // of the first byte to download, or to send from `body`
  std::vector<ByteRange> into;   // a ranged download fills these buffers in turn
  std::istream* body = nullptr;  // exchanges that run together may share one stream
  std::uint64_t body_bytes = 0;

  long status = 0;         // the HTTP status; 0 unless a whole answer came
  std::string failure;     // libcurl's message, if no whole answer came
  std::size_t filled = 0;  // the bytes that were received for `into`
  std::string text;        // the answer's body, if it is an error or there is no `into`
  std::string etag;
};

// A pool of open connections to one store. S3 owns it. Any thread may call it, and calls run in
// parallel.
class Connections {
 public:
  Connections(BucketOptions options, const std::string& region);

  // Sends all the requests at once, and returns when each has an answer or a failure. It does not
  // retry. Throws an Error if the timeout comes first.
  void run(std::span<Exchange* const> exchanges, const Timeout& timeout);

 private:
  using Multi = std::shared_ptr<void>;  // a libcurl multi handle, which owns open connections

  // Takes an idle handle, or makes a new one. A handle serves one call at a time.
  Multi borrow();

  BucketOptions options_;
  std::string signing_;  // the value for CURLOPT_AWS_SIGV4
  std::mutex mutex_;
  std::vector<Multi> idle_;
};

// Encodes text for a URL as SigV4 requires: every byte but letters, digits and `-._~`.
std::string percent_encoded(std::string_view text);

}  // namespace reprise::storage
