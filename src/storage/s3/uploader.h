#pragma once

#include <functional>
#include <list>
#include <optional>
#include <set>

#include "storage/s3/bucket.h"

namespace reprise::storage {

// Copies to the bucket what the folder has and the bucket lacks, on a thread of its own. It is told
// only of paths and sends the folder's files, so a slow bucket holds up no write and no memory. A
// failure is reported to the bucket, and tried again later. Any thread may call it.
class Uploader {
 public:
  struct Source {
    std::function<Chain(Key root, TokenView tokens)> find;
    std::function<void(const Located&, const std::string& why)> discard;
  };

  // `bucket` must outlive it.
  Uploader(Bucket& bucket, Source folder);
  // Goes on with what is queued for up to 20 s, unless the store is failing.
  ~Uploader();

  // These only queue their work. The oldest is dropped when too much waits.
  void add(Key root, TokenView tokens);
  void add_note(Key name, std::string value);

  std::size_t bytes_written() const { return bytes_written_; }

 private:
  struct Path {
    Key root;
    Tokens tokens;

    Position shares(const Path& other) const {
      return root == other.root ? common_prefix(tokens, other.tokens) : 0;
    }
  };

  // What the bucket had of a path a short while ago.
  struct Seen {
    Path path;  // as far as it had spans
    std::set<Position> checkpoints;
    Backoff::Clock::time_point when;

    // Where the lowest of the folder's entries begins that the bucket is not known to have.
    std::optional<Position> first_lacking(const Chain& local) const;
    std::vector<Located> next_batch(const Chain& local, TokenView tokens,
                                    std::span<const Located> listed);
  };

  using Notes = std::list<std::pair<Key, std::string>>;

  void run(const std::stop_token& stop);
  void queue(Path path);
  void send_notes(const Notes& notes, const Patience& patience);
  bool send_some(const Path& path, const Patience& patience);
  bool send(const Path& path, std::span<const Located> entries, const Patience& patience);
  Seen recall(const Path& path);
  void remember(Seen seen);

  Bucket& bucket_;
  Source folder_;
  std::atomic<std::size_t> bytes_written_ = 0;
  std::list<Seen> seen_;  // the newest first; only the thread uses it

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Path> paths_;
  Notes notes_;
  bool is_busy_ = false;
  Backoff backoff_;  // its own, as a store may take reads and refuse writes
  std::jthread thread_;
};

}  // namespace reprise::storage
