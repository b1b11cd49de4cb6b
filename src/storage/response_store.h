#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/key.h"

namespace reprise::storage {

class Database;

struct StoredItem {
  std::string id;  // for items(); it may be empty, and get() leaves it so
  std::string text;

  bool operator==(const StoredItem&) const = default;
};

struct StoredResponse {
  std::string text;
  std::vector<StoredItem> items;  // of its whole conversation, in order

  bool operator==(const StoredResponse&) const = default;
};

// The recent responses of /v1/responses, as opaque text. Responses whose items begin alike share
// those, so a conversation takes room in proportion to its length.
//
// They are in one file of the cache folder, which all its models and servers share and which never
// goes to a bucket. What that cannot take is kept in memory. When either is full, the tenant that
// holds the most loses the response that it used longest ago.
//
// Any thread but the engine's may call it. A fault in reading is logged and is a miss. Deleting
// throws an Error if the text may still be there.
class ResponseStore {
 public:
  struct Options {
    std::filesystem::path folder;  // the cache folder; empty keeps all in memory
    std::size_t disk_bytes = 256 * kMiB;
    std::size_t memory_bytes = 64 * kMiB;
    std::string model;  // as clear() names it
  };

  struct Label {
    std::string id;
    Owner owner;
    Key conversation;      // for erase()
    std::string previous;  // the id of a response that this one counts as a use of
  };

  explicit ResponseStore(Options options);
  ~ResponseStore();

  // Returns false if it is too large to keep.
  bool put(const Label& label, const StoredResponse& response);
  std::optional<StoredResponse> get(Scope scope, const std::string& id);
  // The text of those that it has, by id.
  std::map<std::string, std::string> items(Scope scope, const std::set<std::string>& ids);

  // Returns whether it was there. Items stay while another response has them.
  bool remove(Scope scope, const std::string& id);
  void erase(Scope scope, Key conversation);
  // One model's, or all.
  void clear(const std::optional<std::string>& model);
  // Drops those that are in memory.
  void forget();

 private:
  template <typename Work>
  void read(const Work& work);
  template <typename Work>
  void write_file(const char* journal, const Work& work);
  template <typename... Values>
  bool remove_all(const char* query, const Values&... values);

  Options options_;
  std::filesystem::path file_;  // opened for each call, since others may delete or replace it
  std::mutex mutex_;
  std::unique_ptr<Database> memory_;  // null until it is needed
  bool is_failing_ = false;           // the last write to the file failed, and was logged
};

}  // namespace reprise::storage
