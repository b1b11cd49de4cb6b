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

// One item of a conversation, such as a message or a tool call.
struct StoredItem {
  std::string id;  // the key for items(); it may be empty, and get() returns it empty
  std::string text;

  bool operator==(const StoredItem&) const = default;
};

struct StoredResponse {
  std::string text;
  std::vector<StoredItem> items;  // of its whole conversation, in order

  bool operator==(const StoredResponse&) const = default;
};

// The recent responses of /v1/responses, which a later request can continue by their id. Responses
// and their items are opaque text here. Responses that begin with the same items share them, so a
// conversation takes room in proportion to its length.
//
// Responses are kept in one SQLite file in the cache folder. All models and servers that use the
// folder share that file, and it is never copied to a bucket. What the file cannot take is kept in
// memory. When either is full, the tenant (API key) that holds the most loses its least recently
// used response.
//
// The `serve` command owns it. Any thread may call it except the engine's, because calls block on
// the disk. A failure to read is logged and looks like a missing response. A failure to delete
// throws an Error, because the text may still be there.
class ResponseStore {
 public:
  struct Options {
    std::filesystem::path folder;  // the cache folder; if empty, everything stays in memory
    std::size_t disk_bytes = 256 * kMiB;
    std::size_t memory_bytes = 64 * kMiB;
    std::string model;  // the model's name, by which clear() finds its responses
  };

  // What a response is filed under.
  struct Label {
    std::string id;
    Owner owner;
    Key conversation;      // erase() finds the response by this
    std::string previous;  // the id of the response that it continues, which counts as used
  };

  explicit ResponseStore(Options options);
  ~ResponseStore();

  // Stores a response. Returns false if it is too large to keep.
  bool put(const Label& label, const StoredResponse& response);
  std::optional<StoredResponse> get(Scope scope, const std::string& id);
  // The text of each of these items, by id. Unknown ids are left out.
  std::map<std::string, std::string> items(Scope scope, const std::set<std::string>& ids);

  // Deletes a response, and returns whether it was there. Its items stay as long as another
  // response has them.
  bool remove(Scope scope, const std::string& id);
  // Deletes all responses of a conversation.
  void erase(Scope scope, Key conversation);
  // Deletes one model's responses, or all if no model is given.
  void clear(const std::optional<std::string>& model);
  // Drops the responses that are in memory, and leaves the file alone.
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
  std::unique_ptr<Database> memory_;  // an in-memory database; null until it is needed
  bool is_failing_ = false;           // the last write to the file failed, and was logged
};

}  // namespace reprise::storage
