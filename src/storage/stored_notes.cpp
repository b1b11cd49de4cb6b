#include "storage/stored_notes.h"

#include <spdlog/fmt/fmt.h>

#include "storage/disk/folder_worker.h"
#include "storage/s3/uploader.h"

namespace reprise::storage {
namespace {

constexpr std::chrono::seconds kNoteTimeout{10};  // enough for a disk to spin up
// Bounds the memory for uses that have not been written. Further uses are not counted.
constexpr std::size_t kMostPendingUses = 4096;

}  // namespace

// A note's name depends on the model's root, which is known only after the weights have been
// hashed. One prompt asks for many notes, so the wait for the root counts from the server's start,
// and not from each call. The wait is short while new weights are hashed, since those seldom have
// notes.
std::optional<std::string> StoredNotes::get(Key key) {
  const auto has_root_by = [this](std::chrono::milliseconds since_start) {
    const std::chrono::duration<double> elapsed(worker_.seconds_since_start());
    return worker_.wait_for_root(since_start - ceil<std::chrono::milliseconds>(elapsed));
  };
  const bool has_root =
      has_root_by(root_timeout_for(0)) || (!worker_.is_hashing() && has_root_by(kNoteTimeout));
  if (!has_root) return std::nullopt;
  return worker_
      .read_within(kNoteTimeout.count(), [this, name = name_of(key)] { return query(name); })
      .value_or(std::nullopt);
}

std::optional<std::map<Key, std::string>> StoredNotes::get_from_bucket(std::span<const Key> keys,
                                                                       Key conversation) {
  if (!has_bucket() || !worker_.has_root()) return std::nullopt;
  std::vector<Key> names;
  for (const Key key : keys) names.push_back(name_of(key));
  const auto found = bucket_->notes(names);
  if (!found) return std::nullopt;
  std::map<Key, std::string> notes;
  for (const auto& [name, value] : *found) {
    notes[keys[std::ranges::find(names, name) - names.begin()]] = value;
    worker_.queue(value.size(), [this, name, value, conversation] {
      worker_.folder().put_note(name, value, conversation);
      return true;
    });
  }
  return notes;
}

void StoredNotes::put(Key key, std::string value, Key conversation) {
  if (worker_.is_backlogged()) return;
  const std::size_t bytes = value.size();
  worker_.queue(bytes, [this, key, conversation, value = std::move(value)] {
    if (!worker_.has_root()) return false;
    if (uploader_ != nullptr) uploader_->add_note(name_of(key), value);
    write_uses();
    worker_.folder().put_note(name_of(key), value, conversation);
    return true;
  });
}

void StoredNotes::touch(Key key) {
  if (worker_.has_root()) count_use(name_of(key));
}

// This note's name is the root itself.
void StoredNotes::put_token_seconds(double seconds) {
  worker_.queue(0, [this, seconds] {
    if (worker_.has_root()) worker_.folder().put_note(worker_.root(), fmt::format("{:e}", seconds));
    return true;
  });
}

void StoredNotes::load_token_seconds(Key root) {
  token_seconds_ = std::strtod(query(root).value_or("").c_str(), nullptr);
}

std::optional<std::string> StoredNotes::get_shared(Key name) {
  count_use(name);
  return query(name);
}

void StoredNotes::write_uses() {
  std::unique_lock lock(mutex_);
  const std::vector<Key> names(used_names_.begin(), used_names_.end());
  used_names_.clear();
  lock.unlock();
  if (!names.empty()) worker_.folder().touch_notes(names);
}

Key StoredNotes::name_of(Key key) const {
  return combine(worker_.root(), key);
}

std::optional<std::string> StoredNotes::query(Key name) {
  return worker_.query_index([&](Index& index) { return index.note(name); });
}

void StoredNotes::count_use(Key name) {
  const std::scoped_lock lock(mutex_);
  if (used_names_.size() < kMostPendingUses) used_names_.insert(name);
}

}  // namespace reprise::storage
