// The requests of S3 that Reprise needs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/s3/connections.h"

namespace reprise::storage {

// Keys are relative to the URL's prefix. The requests of one call run in parallel, and each is
// tried twice, or four times with pauses if the store is busy. A store that fails, refuses or
// outlasts the patience makes the call throw an Error. Any thread may call it.
class S3 {
 public:
  struct Query {
    std::string prefix;
    std::string after;  // a key, or empty
  };
  struct Object {
    std::string name;  // its key after the last slash
    std::uint64_t bytes = 0;
  };
  struct Page {
    std::vector<Object> objects;  // in order
    bool is_cut = false;
  };
  struct Range {
    std::string key;
    std::uint64_t offset = 0;
    std::vector<ByteRange> into;  // filled in turn
  };
  struct Upload {
    std::string key;
    std::unique_ptr<std::istream> body;
    std::uint64_t bytes = 0;
  };

  static constexpr std::size_t kPageObjects = 256;

  // Throws what address_of() does. It makes no request.
  explicit S3(const BucketOptions& options);

  // The first page of each.
  std::vector<Page> list(std::span<const Query> queries, const Timeout& timeout);
  // For each, what is wrong with the object: it is missing, or too short.
  std::vector<std::optional<std::string>> read(std::span<const Range> ranges,
                                               const Timeout& timeout);
  // Small objects, whole. One that is missing is empty.
  std::vector<std::string> get(std::span<const std::string> keys, const Timeout& timeout);
  void put(std::span<const Upload> uploads, const Timeout& timeout);
  void remove(const std::string& key, const Timeout& timeout);

 private:
  std::string url_of(const std::string& key) const;
  void put_in_parts(const Upload& upload, const Timeout& timeout);
  std::string post(std::string url, const std::string& text, const Timeout& timeout);
  void run(std::span<Exchange> exchanges, const Timeout& timeout);

  BucketAddress address_;
  std::uint64_t part_bytes_;
  Connections connections_;
};

// Reads the answer to a ListObjectsV2. Throws an Error if it is something else.
S3::Page parse_page(std::string_view xml);

}  // namespace reprise::storage
