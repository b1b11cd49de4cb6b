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

// Small values by key, such as the tokens of a reply. The least recently used go when they exceed
// the limit. With a disk, values are also written there and outlast the process. Any thread but the
// engine's may call it.
class MetadataStore {
 public:
  explicit MetadataStore(std::size_t limit);

  // Call it before the metadata is used. `disk` may be null.
  void keep_on(StoredNotes* store) { store_ = store; }

  std::optional<std::string> get(Key key);
  // Replaces an earlier value. Erasing `conversation` from the stores removes it there.
  void put(Key key, std::string value, Key conversation = {});
  // The same, but in memory alone.
  void hold(Key key, std::string value, Key conversation);
  // Forgets from memory what was put for the conversation, and what came from the disk. Call it
  // after the stores have erased the conversation, or a get() could bring that back.
  void forget(Key conversation);
  // Forgets all that is in memory.
  void clear();

  // A note that may have been written, by whichever server answered `question`.
  struct Sought {
    Key question;
    Key key;
  };
  // Gets those that are not here from the bucket, all at once. Once that has replied, it does not
  // ask about a question again, nor ever about one that was answered here, as `next` is about to
  // be.
  void gather(std::span<const Sought> notes, Key next, Key conversation);

 private:
  struct CachedNote {
    Key key;
    std::string value;
    std::optional<Key> conversation;  // empty if it came from the disk
  };
  using NoteList = std::list<CachedNote>;  // most recently used first

  std::optional<std::string> get_from_memory(Key key);
  void put_in_memory(CachedNote note);
  void drop(Key key);

  std::size_t limit_;
  StoredNotes* store_ = nullptr;
  std::mutex mutex_;
  NoteList notes_;
  std::map<Key, NoteList::iterator> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace reprise::storage
