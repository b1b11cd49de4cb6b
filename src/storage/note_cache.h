#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/key.h"

namespace reprise::storage {

class StoredNotes;

// Keeps notes in memory, and drops the least recently used when they exceed a limit. A note is a
// small value that is stored by key, such as the exact tokens of a reply. With StoredNotes
// attached, notes are also written to the disk and the bucket, and outlast the process.
//
// The chat layer uses it. Any thread may call it except the engine's, because a miss can wait for
// the disk. A note may vanish at any time, so a failure of a store only looks like a missing note.
class NoteCache {
 public:
  // `limit` is in bytes.
  explicit NoteCache(std::size_t limit);

  // Attaches the persistent store, which may be null. Call it before any other method.
  void attach_store(StoredNotes* store) { store_ = store; }

  // Looks in memory, and then on the disk. The bucket is asked only by fetch_from_bucket().
  std::optional<std::string> get(Key key);
  // Stores a note in memory and in the persistent store, and replaces an earlier value. Erasing
  // `conversation` from the stores removes the note there.
  void put(Key key, std::string value, Key conversation = {});
  // Like put(), but in memory only.
  void put_transient(Key key, std::string value, Key conversation);
  // Drops from memory the conversation's notes, and all that came from the disk, since their
  // conversation is not known. Call it after the stores have erased the conversation, or a get()
  // could bring a note back.
  void forget(Key conversation);
  // Drops all notes from memory.
  void clear();

  // The note of a reply in a chat, which another server may have written to the bucket.
  struct WantedNote {
    Key question;  // names the chat up to the reply
    Key key;
  };
  // Fetches from the bucket, in a few large calls, those of `notes` that are neither in memory nor
  // on the disk. It does nothing without a bucket.
  //
  // Every turn of a chat asks for all earlier replies, so this remembers which questions are done.
  // Once the bucket has answered for a question, it is not asked again. Nor is it ever asked about
  // `next`, the question that this server is about to answer itself.
  void fetch_from_bucket(std::span<const WantedNote> notes, Key next, Key conversation);

 private:
  struct CachedNote {
    Key key;
    std::string value;
    std::optional<Key> conversation;  // empty if the note came from the disk
  };
  using NoteList = std::list<CachedNote>;  // the most recently used first

  std::optional<std::string> get_from_memory(Key key);
  void put_in_memory(CachedNote note);
  // The caller must hold the mutex.
  void drop(Key key);

  std::size_t limit_;
  StoredNotes* store_ = nullptr;
  std::mutex mutex_;
  NoteList notes_;
  std::map<Key, NoteList::iterator> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace reprise::storage
