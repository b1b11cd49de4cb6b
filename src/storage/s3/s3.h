// A small S3 client, with only the requests that Reprise needs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/s3/connections.h"

namespace reprise::storage {

// Keys are relative to the prefix in the bucket's URL. The requests of one call run in parallel.
// One that gets no answer or a server error is tried twice, or four times with pauses if the store
// says that it is busy.
//
// Bucket owns it. Any thread may call it, and calls block on the network. A call throws an Error if
// the store fails, refuses or outlasts the timeout. Some of its requests may have taken effect by
// then.
class S3 {
 public:
  // Asks for the objects whose keys start with `prefix`.
  struct Query {
    std::string prefix;
    std::string after;  // list only the keys after this one, unless it is empty
  };
  struct Object {
    std::string name;  // the part of its key after the last slash
    std::uint64_t bytes = 0;
  };
  struct Page {
    std::vector<Object> objects;  // in order of key
    bool is_cut = false;          // more objects match than the page holds
  };
  // Asks for the bytes of an object from `offset` on.
  struct Range {
    std::string key;
    std::uint64_t offset = 0;
    std::vector<ByteRange> into;  // filled in turn; their sizes say how much to read
  };
  struct Upload {
    std::string key;
    std::unique_ptr<std::istream> body;
    std::uint64_t bytes = 0;
  };

  static constexpr std::size_t kPageObjects = 256;

  // Makes no request. Throws an Error if the address in `options` is invalid.
  explicit S3(const BucketOptions& options);

  // Returns the first page of each query's listing.
  std::vector<Page> list(std::span<const Query> queries, const Timeout& timeout);
  // Reads the ranges. For each it returns nothing on success, or else what is wrong with the
  // object: kMissing or kCutShort.
  std::vector<std::optional<std::string>> read(std::span<const Range> ranges,
                                               const Timeout& timeout);
  // Reads whole objects, which must be small. A missing object gives an empty string.
  std::vector<std::string> get(std::span<const std::string> keys, const Timeout& timeout);
  void put(std::span<const Upload> uploads, const Timeout& timeout);
  // Deletes an object. One that is missing is no error.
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

// Parses the answer to a ListObjectsV2 request. Throws an Error if the text is something else.
S3::Page parse_page(std::string_view xml);

}  // namespace reprise::storage
