#include "storage/note_cache.h"

#include <utility>
#include <vector>

#include "storage/stored_notes.h"

namespace reprise::storage {
namespace {

// One call to the bucket has a deadline, so it must not ask for too much.
constexpr std::size_t kMostKeysInOneCall = 128;

std::size_t memory_bytes(const std::string& value) {
  constexpr std::size_t kOverhead = 184;  // the note's nodes in the list and the map
  return value.size() + kOverhead;
}

}  // namespace

NoteCache::NoteCache(std::size_t limit) : limit_(limit) {}

std::optional<std::string> NoteCache::get(Key key) {
  std::optional<std::string> value = get_from_memory(key);
  if (store_ == nullptr) return value;
  if (!value) {
    value = store_->get(key);
    if (value) put_in_memory({key, *value});
  }
  // A hit in memory counts too, or the disk would evict the notes that are used most.
  if (value) store_->touch(key);
  return value;
}

void NoteCache::put(Key key, std::string value, Key conversation) {
  if (store_ != nullptr && get_from_memory(key) != value) store_->put(key, value, conversation);
  put_transient(key, std::move(value), conversation);
}

void NoteCache::put_transient(Key key, std::string value, Key conversation) {
  put_in_memory({key, std::move(value), conversation});
}

void NoteCache::forget(Key conversation) {
  const std::scoped_lock lock(mutex_);
  for (auto next = notes_.begin(); next != notes_.end();) {
    const CachedNote& note = *next++;
    if (note.conversation.value_or(conversation) == conversation) drop(note.key);
  }
}

void NoteCache::clear() {
  const std::scoped_lock lock(mutex_);
  by_key_.clear();
  notes_.clear();
  bytes_ = 0;
}

// An empty note in memory under a question's key records that the question is done.
void NoteCache::fetch_from_bucket(std::span<const WantedNote> notes, Key next, Key conversation) {
  if (store_ == nullptr || !store_->has_bucket()) return;
  put_in_memory({next, {}, conversation});
  while (!notes.empty()) {
    std::vector<Key> lacking;
    std::size_t count = 0;
    for (; count < notes.size() && lacking.size() < kMostKeysInOneCall; ++count) {
      if (!get_from_memory(notes[count].question) && !get(notes[count].key))
        lacking.push_back(notes[count].key);
    }
    if (!lacking.empty()) {
      auto found = store_->get_from_bucket(lacking, conversation);
      if (!found) return;
      for (auto& [key, value] : *found) put_in_memory({key, std::move(value), conversation});
    }
    for (const WantedNote& note : notes.first(count))
      put_in_memory({note.question, {}, conversation});
    notes = notes.subspan(count);
  }
}

std::optional<std::string> NoteCache::get_from_memory(Key key) {
  const std::scoped_lock lock(mutex_);
  const auto entry = by_key_.find(key);
  if (entry == by_key_.end()) return std::nullopt;
  notes_.splice(notes_.begin(), notes_, entry->second);
  return entry->second->value;
}

void NoteCache::put_in_memory(CachedNote note) {
  const std::scoped_lock lock(mutex_);
  drop(note.key);
  bytes_ += memory_bytes(note.value);
  notes_.push_front(std::move(note));
  by_key_[notes_.front().key] = notes_.begin();
  while (bytes_ > limit_) drop(notes_.back().key);
}

void NoteCache::drop(Key key) {
  if (const auto entry = by_key_.extract(key)) {
    bytes_ -= memory_bytes(entry.mapped()->value);
    notes_.erase(entry.mapped());
  }
}

}  // namespace reprise::storage
