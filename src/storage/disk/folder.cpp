#include "storage/disk/folder.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <utility>

#include "base/os/failure.h"
#include "base/os/files.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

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

}  // namespace

std::size_t in_blocks(std::size_t bytes) {
  constexpr std::size_t kBlock = 4096;
  return (bytes + kBlock - 1) / kBlock * kBlock;
}

fs::path state_folder_in(const fs::path& folder) {
  return folder / ("state-v" + std::to_string(kFormatVersion));
}

Folder::Folder(FolderOptions options)
    : options_(std::move(options)), state_folder_(state_folder_in(options_.path)) {}

// An entry goes only with all that hangs from it, so the last one vouches for those below.
const Folder::Walk& Folder::walk_to(Key root, TokenView tokens) {
  Walk& walk = last_write_;
  Chain& chain = walk.chain;
  const Position same = walk.root == root ? common_prefix(walk.tokens, tokens) : 0;
  while (!chain.spans.empty() && chain.spans.back().shared >= same) chain.spans.pop_back();
  if (!chain.spans.empty()) {
    const Key last = name_of(chain.spans.back().file).value();
    const auto span = with_index([&](Index& index) { return index.span(last); });
    if (!span || span->first.to != chain.spans.back().to) chain.spans.clear();
  }
  std::erase_if(chain.checkpoints, [&](const Located& one) { return one.to > chain.covered(); });
  walk.root = root;
  walk.keys.resize(std::min<std::size_t>(walk.keys.size(), same + 1));
  walk.tokens.resize(same);
  walk.tokens.insert(walk.tokens.end(), tokens.begin() + same, tokens.end());
  walk_on(walk, tokens);
  return walk;
}

bool Folder::write(Key root, const Block& block) {
  const FileLock change_lock = lock_for_change();
  const Walk& walk = walk_to(root, block.path);
  const Chain& chain = walk.chain;
  const Position end = length(block.path);
  const Position from = block.is_checkpoint ? end : block.from;
  if (chain.covered() < from) return false;
  const std::vector<Located>& same_kind = block.is_checkpoint ? chain.checkpoints : chain.spans;
  if (!same_kind.empty() && same_kind.back().shared == end) return true;

  const auto parent = chain.spans.empty() ? std::nullopt : name_of(chain.spans.back().file);
  const Entry entry{.is_checkpoint = block.is_checkpoint,
                    .is_landmark = block.is_landmark,
                    .root = root,
                    .from_key = walk.keys[from],
                    .from = from,
                    .tokens = {block.path.begin() + from, block.path.end()},
                    .parent = parent.value_or(Key{}),
                    .start = chain.covered(),
                    .producers = block.producers};
  const std::size_t bytes = in_blocks(entry.header_bytes() + block.payload.size);
  if (!afford_entry(bytes, chain, block)) return false;
  put(entry, block);
  evicted_in_vain_ = false;
  return true;
}

// The row goes in before the file gets its name. So whatever a crash leaves is counted, or is the
// one `incoming` file, for which there was room and which the next write replaces.
// Entries are not synced: a power cut can damage the newest, whose checksums then make them misses.
void Folder::put(const Entry& entry, const Block& block) {
  const std::size_t bytes = in_blocks(entry.header_bytes() + block.payload.size);
  write_file(state_folder_ / "incoming", entry, block.payload.bytes());
  const bool needed_repair = std::exchange(needs_repair_, true);  // if a step fails
  with_index([&](Index& index) {
    index.insert(entry, bytes, block.age);
    if (entry.start == 0)
      index.label(entry.name(), {entry.root, block.owner.tenant, options_.model});
  });
  replace_file(state_folder_ / "incoming", file_of(entry.name()));
  needs_repair_ = needed_repair;
  bytes_written_ += bytes;
  charge(bytes);
  measure();
}

void Folder::put_note(Key name, const std::string& value, Key conversation) {
  put({name, value, conversation, options_.model});
}

void Folder::put_shared_note(Key name, const std::string& value) {
  put({.name = name, .value = value});
}

// A note evicts entries only for the budget. On a full disk it is the one that is lost.
void Folder::put(const Note& note) {
  const FileLock change_lock = lock_for_change();
  const std::size_t most = note_limit();
  const std::size_t bytes = 2 * note.value.size();  // with the journal
  if (note.value.size() > most || !may_write(bytes) || !make_room(bytes, budget_)) return;
  with_index([&](Index& index) { index.put_note(note, most); });
  charge(bytes);
}

void Folder::touch_notes(std::span<const Key> names) {
  constexpr std::size_t kRowWrite = 4 << 10;  // two pages, and their copies in the journal
  const FileLock change_lock = lock_for_change();
  if (!may_write(names.size() * kRowWrite)) return;
  const std::size_t most = note_limit();
  const std::size_t rows = with_index([&](Index& index) { return index.touch_notes(names, most); });
  if (rows > 0) charge(rows * kRowWrite);
}

std::vector<Key> Folder::erase_notes(Key conversation) {
  const FileLock change_lock = lock_for_change();
  return with_index([&](Index& index) {
    std::vector<Key> names = index.notes_of(conversation);
    index.remove_notes(names);
    return names;
  });
}

// It also labels a path that an earlier release, or a rebuilt index, left without.
void Folder::touch(const Chain& chain, Scope tenant) {
  const FileLock change_lock = lock_for_change();
  std::vector<Key> ends;
  for (const std::vector<Located>* kind : {&chain.spans, &chain.checkpoints}) {
    if (!kind->empty()) ends.push_back(name_of(kind->back().file).value());
  }
  if (!may_write(0) || !make_room(0, budget_)) return;
  with_index([&](Index& index) {
    index.touch(ends);
    if (chain.spans.empty()) return;
    const Located& first = chain.spans.front();
    index.label(name_of(first.file).value(), {first.entry.root, tenant, options_.model});
  });
  charge(0);
}

bool Folder::discard(const Located& entry, bool was_missing) {
  const FileLock change_lock = lock_for_change();
  const Key name = name_of(entry.file).value();
  const bool is_listed =
      with_index([&](Index& index) { return index.has(name, entry.entry.from, entry.to); });
  if (!is_listed || (was_missing && fs::exists(entry.file))) return false;
  remove_with_descendants(name);
  return true;
}

void Folder::erase(Key root, TokenView tokens, Position keep, const std::optional<Block>& head) {
  const FileLock change_lock = lock_for_change();
  const Walk walk = walk_to(root, tokens);
  last_write_ = {};
  const auto span = std::ranges::upper_bound(walk.chain.spans, keep, {}, &Located::shared);
  if (span == walk.chain.spans.end()) return;
  const Key name = name_of(span->file).value();
  if (span->entry.start >= keep || !head || head->from > span->entry.start) {
    remove_with_descendants(name);
    return;
  }
  for (const bool checkpoints : {true, false}) {
    for (const IndexRow& row : children(name, checkpoints)) {
      if (row.start > keep) remove_with_descendants(row.name);
    }
  }
  const bool is_first = span == walk.chain.spans.begin();
  fs::remove(span->file);  // first, so that a full disk has room for the head
  try {
    put({.root = root,
         .from_key = walk.keys[head->from],
         .from = head->from,
         .tokens = {head->path.begin() + head->from, head->path.end()},
         .parent = is_first ? Key() : name_of(std::prev(span)->file).value(),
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
    for (const bool checkpoints : {true, false}) {
      for (const IndexRow& row : children(names[i], checkpoints)) {
        if (seen.insert(row.name).second) names.push_back(row.name);
      }
    }
  }
  std::ranges::reverse(names);
  remove(names);
}

// Files go first, since a row without its file is only a miss. Small batches keep the journal
// small.
void Folder::remove(std::span<const Key> names) {
  constexpr std::size_t kBatch = 16;
  const bool needed_repair = std::exchange(needs_repair_, true);  // if a step fails
  for (std::size_t at = 0; at < names.size(); at += kBatch) {
    const auto batch = names.subspan(at, std::min(kBatch, names.size() - at));
    for (const Key name : batch) fs::remove(file_of(name));
    with_index([&](Index& index) { index.remove(batch); });
  }
  needs_repair_ = needed_repair;
  measure();
}

std::optional<Key> Folder::name_of(const fs::path& file) {
  if (file.extension() != ".entry") return std::nullopt;
  return Key::from_hex(file.stem().string());
}

}  // namespace reprise::storage
