#include "storage/disk/folder.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "base/os/files.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kIndexWrite = 32 << 10;  // what recording one change writes
constexpr std::size_t kMostNoteBytes = 64 * kMiB;

// Of a conversation that is larger than the budget, the head is kept, with checkpoints to use it.
bool crowds_out_its_checkpoints(const Chain& chain, const Block& block, std::size_t bytes,
                                std::size_t budget) {
  for (const Located& span : chain.spans) bytes += span.entry.payload_bytes;
  if (!block.is_checkpoint && !chain.checkpoints.empty()) {
    bytes += 2 * chain.checkpoints.back().entry.payload_bytes;
  }
  return bytes + kIndexSlack > budget;
}

void write_file(const fs::path& file, const Entry& entry, ByteView payload) {
  try {
    std::ofstream out(file, std::ios::binary);
    if (out) make_private(file);
    write_entry(out, entry, payload);
    out.close();
    if (!out) throw Error::failed(std::generic_category().message(errno));
  } catch (const Error& error) {
    std::error_code ignored;
    fs::remove(file, ignored);
    throw Error::failed("cannot write in " + file.parent_path().string() + ": " + error.what());
  }
}

std::vector<Listed> to_listing(std::span<const Row> rows, Index& index, std::optional<Key> pinned,
                               std::int64_t least_age) {
  const std::int64_t clock = index.clock();
  std::map<Key, Scope> tenants = index.tenants();
  std::map<Key, std::size_t> indices;
  std::vector<Listed> listing;
  for (const Row& row : rows) {
    Listed listed{.is_checkpoint = row.is_checkpoint,
                  .is_landmark = row.is_landmark,
                  .from = row.start,
                  .to = row.to,
                  .bytes = row.bytes,
                  .age = std::max(0.0, static_cast<double>(clock) - static_cast<double>(row.used)),
                  .tenant = row.parent == Key() ? tenants[row.name] : Scope()};
    listed.pinned = row.name == pinned || listed.age < static_cast<double>(least_age);
    if (const auto parent = indices.find(row.parent); parent != indices.end()) {
      listed.parent = parent->second;
      listed.tenant = listing[parent->second].tenant;
    }
    if (!row.is_checkpoint) indices[row.name] = listing.size();
    listing.push_back(listed);
  }
  return listing;
}

}  // namespace

std::size_t in_blocks(std::size_t bytes) {
  constexpr std::size_t kBlock = 4096;
  return (bytes + kBlock - 1) / kBlock * kBlock;
}

fs::path home_in(const fs::path& folder) {
  return folder / ("state-v" + std::to_string(kFormatVersion));
}

Folder::Folder(FolderOptions options)
    : options_(std::move(options)), home_(home_in(options_.path)) {}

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
  const FileLock turn = take_turn();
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
  if (crowds_out_its_checkpoints(chain, block, bytes, budget_) || !afford(bytes, parent, block.age))
    return false;
  put(entry, block);
  return true;
}

// The row goes in before the file gets its name. So whatever a crash leaves is counted, or is the
// one `incoming` file, for which there was room and which the next write replaces.
// Entries are not synced: a power cut can damage the newest, whose checksums then make them misses.
void Folder::put(const Entry& entry, const Block& block) {
  const std::size_t bytes = in_blocks(entry.header_bytes() + block.payload.size);
  write_file(home_ / "incoming", entry, block.payload.bytes());
  const bool needed_repair = std::exchange(needs_repair_, true);  // if a step fails
  with_index([&](Index& index) {
    index.insert(entry, bytes, block.age);
    if (entry.start == 0)
      index.label(entry.name(), {entry.root, block.owner.tenant, options_.model});
  });
  replace_file(home_ / "incoming", file_of(entry.name()));
  needs_repair_ = needed_repair;
  bytes_written_ += bytes;
  measure();
}

void Folder::put_note(Key name, const std::string& value, Key conversation) {
  const FileLock turn = take_turn();
  const std::size_t limit = std::min(kMostNoteBytes, budget_ / 16);
  if (value.size() > limit || !afford(2 * value.size(), std::nullopt)) return;  // with the journal
  with_index([&](Index& index) { index.put_note(name, value, conversation, limit); });
}

// It also labels a path that an earlier release, or a rebuilt index, left without.
void Folder::touch(const Chain& chain, Scope tenant) {
  const FileLock turn = take_turn();
  std::vector<Key> ends;
  for (const std::vector<Located>* kind : {&chain.spans, &chain.checkpoints}) {
    if (!kind->empty()) ends.push_back(name_of(kind->back().file).value());
  }
  if (!afford(0, std::nullopt)) return;
  with_index([&](Index& index) {
    index.touch(ends);
    if (chain.spans.empty()) return;
    const Located& first = chain.spans.front();
    index.label(name_of(first.file).value(), {first.entry.root, tenant, options_.model});
  });
}

bool Folder::discard(const Located& entry, bool was_missing) {
  const FileLock turn = take_turn();
  const Key name = name_of(entry.file).value();
  const bool is_listed =
      with_index([&](Index& index) { return index.has(name, entry.entry.from, entry.to); });
  if (!is_listed || (was_missing && fs::exists(entry.file))) return false;
  remove_above(name);
  return true;
}

void Folder::erase(Key root, TokenView tokens, Position keep, const std::optional<Block>& head) {
  const FileLock turn = take_turn();
  const Walk walk = walk_to(root, tokens);
  last_write_ = {};
  const auto span = std::ranges::upper_bound(walk.chain.spans, keep, {}, &Located::shared);
  if (span == walk.chain.spans.end()) return;
  const Key name = name_of(span->file).value();
  if (span->entry.start >= keep || !head || head->from > span->entry.start) {
    remove_above(name);
    return;
  }
  for (const bool checkpoints : {true, false}) {
    for (const Row& row : children(name, checkpoints)) {
      if (row.start > keep) remove_above(row.name);
    }
  }
  const bool is_first = span == walk.chain.spans.begin();
  put({.root = root,
       .from_key = walk.keys[head->from],
       .from = head->from,
       .tokens = {head->path.begin() + head->from, head->path.end()},
       .parent = is_first ? Key() : name_of(std::prev(span)->file).value(),
       .start = span->entry.start},
      *head);
}

// Checks both budgets before anything is written, and charges the write even if it then fails.
bool Folder::afford(std::size_t bytes, std::optional<Key> pinned, std::int64_t age) {
  const std::size_t daily = options_.daily_writes;
  const std::size_t written = with_index([](Index& index) { return index.written_today(); });
  const bool allowed = written + bytes + kIndexWrite <= daily;
  const double left = 1 - (static_cast<double>(written) / static_cast<double>(daily));
  // A small write that still fits does not undo the refusal of a larger one.
  if (!allowed) refused_at_ = written;
  writes_left_ = written >= refused_at_ ? 0 : left;
  if (!allowed || !make_room(bytes, pinned, age)) return false;
  with_index([&](Index& index) { index.charge(bytes + kIndexWrite); });
  return true;
}

std::size_t Folder::measure() {
  return bytes_ = with_index([](Index& index) { return index.bytes(); });
}

bool Folder::make_room(std::size_t bytes, std::optional<Key> pinned, std::int64_t age) {
  const auto excess = [&] {
    const std::size_t total = measure() + kIndexSlack + bytes;
    return total - std::min<std::size_t>(total, budget_);
  };
  if (excess() == 0) return true;
  if (bytes > 0 && bytes + kIndexSlack > budget_) return false;
  const std::vector<Row> rows = with_index([](Index& index) { return index.all(); });
  // Listing a large folder is slow, so it frees a little ahead: up to 64 typical entries.
  const std::size_t ahead = budget_ / std::max<std::size_t>(rows.size(), 1) *
                            std::min<std::size_t>(rows.size() / 256, 64);
  std::vector<Key> names;
  for (const std::size_t victim : options_.evictor(
           with_index([&](Index& index) { return to_listing(rows, index, pinned, age); }),
           excess() + ahead)) {
    names.push_back(rows[victim].name);
  }
  remove(names);
  return excess() == 0;
}

void Folder::remove_above(Key name) {
  std::vector names{name};
  std::set seen{name};  // a damaged index may have cycles
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const bool checkpoints : {true, false}) {
      for (const Row& row : children(names[i], checkpoints)) {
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
