#include "storage/disk/folder.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "storage/disk/folder_turn.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kIndexSlack = 256 << 10;  // its journal, and one change's growth
constexpr std::size_t kIndexWrite = 32 << 10;   // what recording one change writes
constexpr std::size_t kMostNoteBytes = 64 * kMiB;

// The walk is exact because spans never overlap in the index: each hangs where the longest match
// ended when it was written, and is named by its first token from there.
template <typename FileOf>
Chain walk(Index& index, Key root, TokenView tokens, const std::vector<Key>& keys, FileOf file_of) {
  Chain chain;
  const auto locate = [&](const Row& row, Position shared) {
    const Entry entry{.is_checkpoint = row.is_checkpoint,
                      .is_landmark = row.is_landmark,
                      .root = root,
                      .from_key = keys[row.from],
                      .from = row.from,
                      .payload_bytes = row.bytes};
    return Located{.file = file_of(row.name), .entry = entry, .to = row.to, .shared = shared};
  };
  for (Position at = 0; at < length(tokens); at = chain.covered()) {
    const auto span = index.span(span_name(root, keys[at + 1]));
    if (!span) break;
    const auto& [row, own] = *span;
    const Position shared = at + common_prefix(own, tokens.subspan(at));
    if (row.start != at || shared == at) throw DamagedIndex("a span is not what its name says");
    chain.spans.push_back(locate(row, shared));
    const TokenView rest =
        slice(own, shared - at, std::min(length(own), shared - at + kExcerptTokens));
    chain.other_way.assign(rest.begin(), rest.end());
    for (const Row& checkpoint : index.children(row.name, /*checkpoints=*/true)) {
      if (checkpoint.to <= shared &&
          checkpoint.name == checkpoint_name(root, keys[checkpoint.to])) {
        chain.checkpoints.push_back(locate(checkpoint, checkpoint.to));
      }
    }
  }
  return chain;
}

// Of a conversation that is larger than the budget, the head is kept, with checkpoints to use it.
bool crowds_out_its_checkpoints(const Chain& chain, const Piece& piece, std::size_t bytes,
                                std::size_t budget) {
  for (const Located& span : chain.spans) bytes += span.entry.payload_bytes;
  if (!piece.is_checkpoint && !chain.checkpoints.empty()) {
    bytes += 2 * chain.checkpoints.back().entry.payload_bytes;
  }
  return bytes + kIndexSlack > budget;
}

void write_file(const fs::path& file, const Entry& entry, ByteView payload) {
  try {
    std::ofstream out(file, std::ios::binary);
    write_entry(out, entry, payload);
    out.close();
    if (!out) throw Error::failed(std::generic_category().message(errno));
  } catch (const Error& error) {
    std::error_code ignored;
    fs::remove(file, ignored);
    throw Error::failed("cannot write in " + file.parent_path().string() + ": " + error.what());
  }
}

std::vector<Listed> to_listing(std::span<const Row> rows, std::int64_t clock,
                               std::optional<Key> pinned) {
  std::map<Key, std::size_t> indices;
  std::vector<Listed> listing;
  for (const Row& row : rows) {
    Listed listed{.is_checkpoint = row.is_checkpoint,
                  .is_landmark = row.is_landmark,
                  .from = row.start,
                  .to = row.to,
                  .bytes = row.bytes,
                  .age = std::max(0.0, static_cast<double>(clock) - static_cast<double>(row.used)),
                  .pinned = row.name == pinned};
    if (const auto parent = indices.find(row.parent); parent != indices.end()) {
      listed.parent = parent->second;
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

Folder::Folder(FolderOptions options)
    : options_(std::move(options)),
      home_(options_.path / ("state-v" + std::to_string(kFormatVersion))) {}

Chain Folder::find(Key root, TokenView tokens) {
  std::vector<Key> keys;
  extend_keys(keys, tokens);
  return with_index([&](Index& index) {
    return walk(index, root, tokens, keys, [this](Key name) { return file_of(name); });
  });
}

std::optional<std::string> Folder::note(Key name) {
  return with_index([&](Index& index) { return index.note(name); });
}

std::size_t Folder::bytes() {
  return with_index([](Index& index) { return index.bytes(); });
}

bool Folder::is_empty() {
  return with_index([](Index& index) { return index.is_empty(); });
}

// The row goes in before the file gets its name. So whatever a crash leaves is counted, or is the
// one `incoming` file, for which there was room and which the next write replaces.
bool Folder::write(Key root, const Piece& piece) {
  const Turn turn(*this);
  const Chain chain = find(root, piece.path);
  const Position end = length(piece.path);
  const Position from = piece.is_checkpoint ? end : piece.from;
  if (chain.covered() < from) return false;
  const std::vector<Located>& same_kind = piece.is_checkpoint ? chain.checkpoints : chain.spans;
  if (!same_kind.empty() && same_kind.back().shared == end) return true;

  std::vector<Key> keys;
  extend_keys(keys, slice(piece.path, 0, from));
  const auto parent = chain.spans.empty() ? std::nullopt : name_of(chain.spans.back().file);
  const Entry entry{.is_checkpoint = piece.is_checkpoint,
                    .is_landmark = piece.is_landmark,
                    .root = root,
                    .from_key = keys.back(),
                    .from = from,
                    .tokens = {piece.path.begin() + from, piece.path.end()},
                    .parent = parent.value_or(Key{}),
                    .start = chain.covered()};
  const std::size_t bytes = in_blocks(entry.header_bytes() + piece.payload.size);
  const std::size_t taken = this->bytes() + kIndexSlack;
  if (piece.is_spare && taken + bytes > budget_) return false;
  if (crowds_out_its_checkpoints(chain, piece, bytes, budget_) || !afford(bytes, parent))
    return false;

  write_file(home_ / "incoming", entry, piece.payload.bytes());
  with_index([&](Index& index) { index.insert(entry, bytes); });
  fs::rename(home_ / "incoming", file_of(entry.name()));
  bytes_written_ += bytes;
  return true;
}

void Folder::put_note(Key name, const std::string& value) {
  const Turn turn(*this);
  const std::size_t limit = std::min(kMostNoteBytes, budget_ / 16);
  if (value.size() > limit || !afford(2 * value.size(), std::nullopt)) return;  // with the journal
  with_index([&](Index& index) { index.put_note(name, value, limit); });
}

void Folder::touch(std::span<const Key> names) {
  const Turn turn(*this);
  if (afford(0, std::nullopt)) with_index([&](Index& index) { index.touch(names); });
}

void Folder::discard(Key name) {
  const Turn turn(*this);
  remove_above(name);
}

bool Folder::has_lost(Key name) {
  const Turn turn(*this);
  return with_index([&](Index& index) { return index.has(name); }) && !fs::exists(file_of(name));
}

void Folder::erase(Key root, TokenView tokens) {
  const Turn turn(*this);
  Chain chain = find(root, tokens);
  for (; !chain.spans.empty(); chain.spans.pop_back()) {
    const Located& span = chain.spans.back();
    if (span.shared < span.to) return;
    const Key name = name_of(span.file).value();
    const std::vector<Row> forks =
        with_index([&](Index& index) { return index.children(name, false); });
    if (forks.empty()) {
      remove_above(name);
      continue;
    }
    for (const Located& checkpoint : chain.checkpoints) {
      if (checkpoint.to > forks.back().start) remove_above(name_of(checkpoint.file).value());
    }
    return;
  }
}

// Checks both budgets before anything is written, and charges the write even if it then fails.
bool Folder::afford(std::size_t bytes, std::optional<Key> pinned) {
  const std::size_t daily = options_.daily_writes;
  const std::size_t written = with_index([](Index& index) { return index.written_today(); });
  const bool allowed = written + bytes + kIndexWrite <= daily;
  writes_left_ =
      written < daily ? 1 - (static_cast<double>(written) / static_cast<double>(daily)) : 0;
  if (!allowed || !make_room(bytes, pinned)) return false;
  with_index([&](Index& index) { index.charge(bytes + kIndexWrite); });
  return true;
}

bool Folder::make_room(std::size_t bytes, std::optional<Key> pinned) {
  const auto excess = [&] {
    const std::size_t total = this->bytes() + kIndexSlack + bytes;
    return total - std::min<std::size_t>(total, budget_);
  };
  if (excess() == 0) return true;
  if (bytes > 0 && bytes + kIndexSlack > budget_) return false;

  const auto [rows, clock] =
      with_index([](Index& index) { return std::pair{index.all(), index.clock()}; });
  // Listing a large folder is slow, so it frees a little ahead: up to 64 typical entries.
  const std::size_t ahead = budget_ / std::max<std::size_t>(rows.size(), 1) *
                            std::min<std::size_t>(rows.size() / 256, 64);
  std::vector<Key> names;
  for (const std::size_t victim :
       options_.evictor(to_listing(rows, clock, pinned), excess() + ahead)) {
    names.push_back(rows[victim].name);
  }
  remove(names);
  return excess() == 0;
}

void Folder::remove_above(Key name) {
  std::vector names{name};
  with_index([&](Index& index) {
    std::set seen{name};  // a damaged index may have cycles
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (const bool checkpoints : {true, false}) {
        for (const Row& row : index.children(names[i], checkpoints)) {
          if (seen.insert(row.name).second) names.push_back(row.name);
        }
      }
    }
  });
  std::ranges::reverse(names);
  remove(names);
}

// Files go first, since a row without its file is only a miss. Small batches keep the journal
// small.
void Folder::remove(std::span<const Key> names) {
  constexpr std::size_t kBatch = 16;
  for (std::size_t at = 0; at < names.size(); at += kBatch) {
    const auto batch = names.subspan(at, std::min(kBatch, names.size() - at));
    for (const Key name : batch) fs::remove(file_of(name));
    with_index([&](Index& index) { index.remove(batch); });
  }
}

fs::path Folder::file_of(Key name) const {
  return home_ / (name.hex() + ".entry");
}

std::optional<Key> Folder::name_of(const fs::path& file) {
  if (file.extension() != ".entry") return std::nullopt;
  return Key::from_hex(file.stem().string());
}

}  // namespace reprise::storage
