#include "storage/disk/folder.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <utility>

#include "base/os/failure.h"
#include "base/os/files.h"
#include "base/stopwatch.h"
#include "storage/disk/reconcile.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

// Writes an entry to a private file. A failure removes the partial file, and throws.
void write_file(const fs::path& file, const Entry& entry, ByteView payload) {
  try {
    std::ofstream out(file, std::ios::binary);
    if (out) make_private(file);
    write_entry(out, entry, payload);
    out.close();
    if (!out) throw errno_failure();
  } catch (const Error& error) {
    std::error_code ignored;
    fs::remove(file, ignored);
    throw Error::failed("cannot write in " + file.parent_path().string() + ": " + error.what());
  }
}

// The name of the chain's last span, or nothing if it has none.
std::optional<Key> last_span_name(const Chain& chain) {
  return chain.spans.empty() ? std::nullopt : entry_name(chain.spans.back().file);
}

// Whether one conversation would fill the budget by itself with this block. The folder then keeps
// the conversation's beginning. For a span, room for two checkpoints must remain, because a model
// that needs checkpoints cannot use spans without one.
bool crowds_out_its_checkpoints(const Chain& chain, const Block& block, std::size_t bytes,
                                std::size_t budget) {
  for (const Located& span : chain.spans) bytes += span.entry.payload_bytes;
  if (!block.is_checkpoint && !chain.checkpoints.empty()) {
    bytes += 2 * chain.checkpoints.back().entry.payload_bytes;
  }
  return bytes + kIndexSlack > budget;
}

}  // namespace

Folder::Folder(FolderOptions options)
    : options_(std::move(options)),
      state_folder_(state_folder_in(options_.path)),
      lookup_(index_, state_folder_),
      space_(index_, state_folder_, options_.budget),
      writes_(index_, options_.daily_writes) {}

void Folder::open() {
  create();
  open_index(/*must_write=*/false);
}

void Folder::repair() {
  lock_for_change();
}

void Folder::rebuild() {
  const FileLock change_lock = take_lock();
  index_.close();
  delete_index(state_folder_ / "index");
  open_index(/*must_write=*/true);
  repair_now();
}

bool Folder::is_blank() const {
  if (!fs::is_directory(state_folder_)) return true;
  return std::ranges::none_of(fs::directory_iterator(state_folder_),
                              [](const fs::directory_entry& file) {
                                const fs::path name = file.path().filename();
                                return name != "lock" && name != "cleared" &&
                                       file.is_regular_file() && file.file_size() > 0;
                              });
}

FileLock Folder::lock_for_change() {
  FileLock lock = take_lock();
  open_index(/*must_write=*/true);
  if (needs_repair_) repair_now();
  return lock;
}

FileLock Folder::take_lock() {
  constexpr double kSecondsAtShutdown = 2;
  const Stopwatch watch;
  create();  // a person may have deleted the folder since the last change
  const auto keeps_waiting = [&] {
    has_given_up_on_lock_ |= is_shutting_down_ && watch.seconds() > kSecondsAtShutdown;
    return !has_given_up_on_lock_;
  };
  return {state_folder_ / "lock", keeps_waiting};
}

// The files reveal prompts, so only their owner may look inside the folder.
void Folder::create() const {
  if (fs::is_directory(state_folder_)) return;
  create_private_folder(options_.path);
  create_private_folder(state_folder_);
}

// A budget of 0 means that the last opening failed half way, so it is done again.
void Folder::open_index(bool must_write) {
  if (index_.needs_opening(must_write) || budget() == 0) {
    needs_repair_ = needs_check_ = true;
    index_.open(state_folder_ / "index");
    space_.reset();
  }
  space_.update_default_budget();
}

void Folder::repair_now() {
  fs::remove(state_folder_ / "incoming");
  if (needs_check_) {
    index_.use([](Index& index) { index.upgrade(); });
    check_index(state_folder_ / "index");
    needs_check_ = false;
  }
  const std::vector<Key> unusable = reconcile(index_, state_folder_);
  remove(unusable);
  needs_repair_ = false;
  last_write_ = {};
  if (!unusable.empty()) options_.on_fault("dropped entries whose files were damaged or missing");
  writes_.refresh();
  make_room(0, budget());
}

// Looks up `tokens`, and reuses the last write's look-up as far as the two paths agree. Entries may
// have been evicted since. But a span is removed only with all that hangs from it, so if the last
// reused span still exists, the spans before it do too.
const PathWalk& Folder::walk_to(Key root, TokenView tokens) {
  auto& [last_tokens, walk] = last_write_;
  Chain& chain = walk.chain;
  const Position same = walk.root == root ? common_prefix(last_tokens, tokens) : 0;
  while (!chain.spans.empty() && chain.spans.back().shared >= same) chain.spans.pop_back();
  if (!chain.spans.empty()) {
    const auto span = lookup_.span_named(last_span_name(chain).value());
    if (!span || span->first.to != chain.spans.back().to) chain.spans.clear();
  }
  std::erase_if(chain.checkpoints, [&](const Located& one) { return one.to > chain.covered(); });
  walk.root = root;
  walk.keys.resize(std::min<std::size_t>(walk.keys.size(), same + 1));
  last_tokens.resize(same);
  last_tokens.insert(last_tokens.end(), tokens.begin() + same, tokens.end());
  lookup_.continue_walk(walk, tokens);
  return walk;
}

bool Folder::write(Key root, const Block& block) {
  const FileLock change_lock = lock_for_change();
  const PathWalk& walk = walk_to(root, block.path);
  const Chain& chain = walk.chain;
  const Position end = length(block.path);
  const Position from = block.is_checkpoint ? end : block.from;
  if (chain.covered() < from) return false;  // there would be a gap before the block
  const std::vector<Located>& same_kind = block.is_checkpoint ? chain.checkpoints : chain.spans;
  if (!same_kind.empty() && same_kind.back().shared == end) return true;  // already stored

  const Entry entry{.is_checkpoint = block.is_checkpoint,
                    .is_landmark = block.is_landmark,
                    .root = root,
                    .from_key = walk.keys[from],
                    .from = from,
                    .tokens = {block.path.begin() + from, block.path.end()},
                    .parent = last_span_name(chain).value_or(Key{}),
                    .start = chain.covered(),
                    .producers = block.producers};
  const std::size_t bytes = size_on_disk(entry.header_bytes() + block.payload.size);
  if (!make_room_for_entry(bytes, chain, block)) return false;
  store_entry(entry, block);
  evicted_in_vain_ = false;
  return true;
}

// Returns false if a budget refuses the entry, and throws a FullDisk if the disk has no room.
//
// Deleting files may free nothing, as when a file system's snapshot holds them or another program
// takes the space at once. So after one such failure nothing more is evicted until a write
// succeeds, or the whole cache would drain away.
bool Folder::make_room_for_entry(std::size_t bytes, const Chain& chain, const Block& block) {
  if (crowds_out_its_checkpoints(chain, block, bytes, budget())) return false;
  if (!writes_.admit_entry(bytes)) return false;

  const std::size_t held = space_.measure();
  const std::size_t free = space_.free_on_disk();
  const bool is_full = free < bytes;
  if (is_full && evicted_in_vain_) throw FullDisk();
  const std::size_t limit = space_.limit(free);
  const bool has_room =
      !crowds_out_its_checkpoints(chain, block, bytes, limit) &&
      make_room(bytes, limit, {.span = last_span_name(chain), .younger_than = block.age});
  evicted_in_vain_ = is_full && space_.bytes() < held;  // write() clears it on success
  if (is_full && !has_room) throw FullDisk();
  return has_room;
}

// Evicts entries until `bytes` more fit within `limit`. Returns whether they fit.
bool Folder::make_room(std::size_t bytes, std::size_t limit, const Spared& spared) {
  const auto excess = [&] {
    const std::size_t total = space_.measure() + kIndexSlack + bytes;
    return total - std::min(total, limit);
  };
  const std::size_t too_much = excess();
  if (too_much == 0) return true;
  if (bytes > 0 && bytes + kIndexSlack > limit) return false;  // even an empty folder has no room
  remove(entries_to_evict(index_, options_.evictor, too_much, limit, spared));
  return excess() == 0;
}

// The entry is written to the file `incoming`, then added to the index, and then renamed. So a
// crash leaves no file that the budget does not know of, except `incoming`, for which room was made
// and which the next write replaces.
//
// Files are not synced. A power cut can damage the newest, whose checksums then make them misses.
void Folder::store_entry(const Entry& entry, const Block& block) {
  const std::size_t bytes = size_on_disk(entry.header_bytes() + block.payload.size);
  write_file(state_folder_ / "incoming", entry, block.payload.bytes());
  const bool needed_repair = std::exchange(needs_repair_, true);  // stays set if a step throws
  index_.use([&](Index& index) {
    index.insert(entry, bytes, block.age);
    if (entry.start == 0)
      index.label(entry.name(), {entry.root, block.owner.tenant, options_.model});
  });
  replace_file(state_folder_ / "incoming", entry_file(state_folder_, entry.name()));
  needs_repair_ = needed_repair;
  bytes_written_ += bytes;
  writes_.charge(bytes);
  space_.measure();
}

// Only the last span and the last checkpoint get a new time of use: eviction never takes a span
// before the entries that hang from it. The path is labelled too, because an earlier release or a
// rebuilt index leaves it without a label.
void Folder::touch(const Chain& chain, Scope tenant) {
  const FileLock change_lock = lock_for_change();
  std::vector<Key> ends;
  for (const std::vector<Located>* kind : {&chain.spans, &chain.checkpoints}) {
    if (!kind->empty()) ends.push_back(entry_name(kind->back().file).value());
  }
  if (!writes_.admit(0) || !make_room(0, budget())) return;
  index_.use([&](Index& index) {
    index.touch(ends);
    if (chain.spans.empty()) return;
    const Located& first = chain.spans.front();
    index.label(entry_name(first.file).value(), {first.entry.root, tenant, options_.model});
  });
  writes_.charge(0);
}

void Folder::put_note(Key name, const std::string& value, Key conversation) {
  store_note({name, value, conversation, options_.model});
}

void Folder::put_shared_note(Key name, const std::string& value) {
  store_note({.name = name, .value = value});
}

// A note evicts entries to stay within the budget, but not to find room on a full disk. There, the
// note is lost instead.
void Folder::store_note(const Note& note) {
  const FileLock change_lock = lock_for_change();
  const std::size_t most = space_.note_limit();
  const std::size_t bytes = 2 * note.value.size();  // SQLite also writes it to the journal
  if (note.value.size() > most || !writes_.admit(bytes) || !make_room(bytes, budget())) return;
  index_.use([&](Index& index) { index.put_note(note, most); });
  writes_.charge(bytes);
}

void Folder::touch_notes(std::span<const Key> names) {
  constexpr std::size_t kRowWrite = 4 << 10;  // two pages, and their copies in the journal
  const FileLock change_lock = lock_for_change();
  if (!writes_.admit(names.size() * kRowWrite)) return;
  const std::size_t most = space_.note_limit();
  const std::size_t rows = index_.use([&](Index& index) { return index.touch_notes(names, most); });
  if (rows > 0) writes_.charge(rows * kRowWrite);
}

std::vector<Key> Folder::erase_notes(Key conversation) {
  const FileLock change_lock = lock_for_change();
  return index_.use([&](Index& index) {
    std::vector<Key> names = index.notes_of(conversation);
    index.remove_notes(names);
    return names;
  });
}

bool Folder::discard(const Located& entry, bool was_missing) {
  const FileLock change_lock = lock_for_change();
  const Key name = entry_name(entry.file).value();
  const bool is_listed =
      index_.use([&](Index& index) { return index.has(name, entry.entry.from, entry.to); });
  if (!is_listed || (was_missing && fs::exists(entry.file))) return false;
  remove_with_descendants(name);
  return true;
}

void Folder::erase(Key root, TokenView tokens, Position keep, const std::optional<Block>& head) {
  const FileLock change_lock = lock_for_change();
  const PathWalk walk = walk_to(root, tokens);
  last_write_ = {};
  // The first span that holds a token after `keep`.
  const auto span = std::ranges::upper_bound(walk.chain.spans, keep, {}, &Located::shared);
  if (span == walk.chain.spans.end()) return;
  const Key name = entry_name(span->file).value();
  if (span->entry.start >= keep || !head || head->from > span->entry.start) {
    remove_with_descendants(name);
    return;
  }
  // The span crosses `keep`, and `head` takes its place under the same name. So the entries that
  // hang from it at `keep` or before stay.
  for (const auto& children : {lookup_.child_checkpoints(name), lookup_.child_spans(name)}) {
    for (const IndexRow& row : children) {
      if (row.start > keep) remove_with_descendants(row.name);
    }
  }
  const bool is_first = span == walk.chain.spans.begin();
  fs::remove(span->file);  // first, so that a full disk has room for the head
  try {
    store_entry({.root = root,
                 .from_key = walk.keys[head->from],
                 .from = head->from,
                 .tokens = {head->path.begin() + head->from, head->path.end()},
                 .parent = is_first ? Key() : entry_name(std::prev(span)->file).value(),
                 .start = span->entry.start},
                *head);
  } catch (const std::runtime_error& error) {
    remove_with_descendants(name);
    options_.on_fault(std::string("erasing also dropped what others share: ") + error.what());
  }
}

void Folder::remove_with_descendants(Key name) {
  std::vector names{name};
  std::set seen{name};  // a damaged index may have cycles
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Key parent = names[i];
    for (const auto& children : {lookup_.child_checkpoints(parent), lookup_.child_spans(parent)}) {
      for (const IndexRow& row : children) {
        if (seen.insert(row.name).second) names.push_back(row.name);
      }
    }
  }
  std::ranges::reverse(names);  // children go before their parents
  remove(names);
}

// Each file is deleted before its row. A row without a file is only a miss, but a file without a
// row would take space that the budget does not count. Small batches keep SQLite's journal small.
void Folder::remove(std::span<const Key> names) {
  constexpr std::size_t kBatch = 16;
  const bool needed_repair = std::exchange(needs_repair_, true);  // stays set if a step throws
  for (std::size_t at = 0; at < names.size(); at += kBatch) {
    const auto batch = names.subspan(at, std::min(kBatch, names.size() - at));
    for (const Key name : batch) fs::remove(entry_file(state_folder_, name));
    index_.use([&](Index& index) { index.remove(batch); });
  }
  needs_repair_ = needed_repair;
  space_.measure();
}

}  // namespace reprise::storage
