// How entries are named in a bucket, so that those on one prompt's path can be listed among very
// many. A bucket has no index, and can only list keys by their prefix.
//
// A name begins with the entry's position in hex. After each digit (after the first four together)
// comes a short hash of the tokens up to the round position that the digits so far spell. So a
// prefix of a name stands for an interval of positions on one path, and a prompt's own entries sort
// by position. docs/cache-format.md has an example.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/entry.h"
#include "storage/s3/s3.h"

namespace reprise::storage {

// Makes and parses the names on one prompt's path. It does no I/O of its own, and does not change
// after construction.
class ObjectNames {
 public:
  // Returns the first page of each query's listing, as S3::list does.
  using Lister = std::function<std::vector<S3::Page>(std::span<const S3::Query>)>;

  ObjectNames(Key root, TokenView prompt);

  // The key of an entry's object. The entry must start on the prompt's path, which for a span
  // includes its first token.
  std::string key_of(const Entry& entry) const;

  // Lists the entries that start on the path at `since` or later, in no particular order. A span
  // that leaves the path gets `shared` equal to its start, because only its header can say where it
  // leaves. This calls `list` once, and again only for the intervals that did not fit in a page.
  std::vector<Located> find(Position since, const Lister& list) const;

 private:
  // The positions whose names share a prefix.
  struct Interval {
    Position start = 0;
    int level = 0;  // 0 spans 65,536 positions, and each further level a sixteenth of that
  };

  std::string prefix_of(Interval interval) const;
  void add_unlisted(Interval interval, const std::string& last,
                    std::vector<Interval>& intervals) const;
  std::optional<Located> locate(const S3::Object& object) const;
  Position end() const { return static_cast<Position>(keys_.size()) - 1; }

  Key root_;
  std::string folder_;     // the start of all this root's keys
  std::vector<Key> keys_;  // element p is the key of the prompt's first p tokens
};

// The key of a note's object.
std::string note_key(Key name);

}  // namespace reprise::storage
