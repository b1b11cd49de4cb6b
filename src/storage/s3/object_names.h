// What entries are called in a bucket, and how to list those of one prompt among very many.
//
// A name begins with its entry's place: the hex digits of a position, each followed by a digest of
// the tokens up to the round position that the digits so far spell. So a prefix of a name stands
// for a block of positions on one path, and a prompt's own entries sort by position.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/entry.h"
#include "storage/s3/s3.h"

namespace reprise::storage {

class ObjectNames {
 public:
  using Lister = std::function<std::vector<S3::Page>(std::span<const S3::Query>)>;

  ObjectNames(Key root, TokenView prompt);

  // The entry must begin on the prompt's path: a span with its first token.
  std::string key_of(const Entry& entry) const;

  // The entries that begin on the path, at `since` or above, in no order. A span that leaves the
  // path has `shared` at its start, as only its tokens can say where. This calls `list` once, and
  // again only for blocks that did not fit in a page.
  std::vector<Located> find(Position since, const Lister& list) const;

 private:
  struct Interval {
    Position start = 0;
    int level = 0;  // 0 is the widest
  };

  std::string prefix_of(Interval interval) const;
  void add_unlisted(Interval interval, const std::string& last,
                    std::vector<Interval>& intervals) const;
  std::optional<Located> locate(const S3::Object& object) const;
  Position end() const { return static_cast<Position>(keys_.size()) - 1; }

  Key root_;
  std::string folder_;
  std::vector<Key> keys_;
};

std::string note_key(Key name);

}  // namespace reprise::storage
