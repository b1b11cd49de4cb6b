#include "storage/entry.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <istream>
#include <limits>
#include <numeric>
#include <ostream>

#include "base/error.h"
#include "base/os/failure.h"
#include "base/os/files.h"

namespace reprise::storage {
namespace {

constexpr std::array<char, 8> kMagic{'R', 'E', 'P', 'R', 'I', 'S', 'E', '\n'};
constexpr std::uint32_t kCheckpointFlag = 1;
constexpr std::uint32_t kLandmarkFlag = 2;

// The first bytes of an entry, exactly as they are stored. The tokens, the header's checksum and
// the payload follow.
struct FixedHeader {
  std::array<char, 8> magic = kMagic;
  std::uint32_t version = kFormatVersion;
  std::uint32_t flags = 0;
  Key root;
  Key from_key;
  Key parent;
  Position from = 0;
  Position start = 0;
  Position token_count = 0;
  Producers producers = 0;
  std::uint64_t payload_bytes = 0;
  Key payload_sum;
};
static_assert(sizeof(FixedHeader) == 104 && std::has_unique_object_representations_v<FixedHeader>);

template <typename T>
void write_items(std::ostream& out, std::span<T> items) {
  if (!out.write(reinterpret_cast<const char*>(items.data()), items.size_bytes())) {
    throw errno_failure();
  }
}

template <typename T>
void read_items(std::istream& in, std::span<T> items) {
  if (!in.read(reinterpret_cast<char*>(items.data()), items.size_bytes())) {
    if (in.eof() && !in.bad()) throw BadEntry(kCutShort);
    throw errno_failure();
  }
}

Key header_sum(const FixedHeader& head, TokenView tokens) {
  return combine(hash(std::as_bytes(std::span(&head, 1))), hash(std::as_bytes(tokens)));
}

template <typename Bytes>
Bytes chunk_of(Bytes bytes, std::size_t index) {
  const std::size_t at = index * kChunkBytes;
  return bytes.subspan(at, std::min(kChunkBytes, bytes.size() - at));
}

Key payload_sum(ByteView payload) {
  std::vector<Key> sums(chunks_in(payload.size()));
  hash_chunks(payload, sums);
  return sum_of(sums);
}

}  // namespace

std::uint64_t header_bytes(Position tokens) {
  return sizeof(FixedHeader) + (tokens * sizeof(Token)) + sizeof(Key);
}

Key Entry::name() const {
  if (is_checkpoint) return checkpoint_name(root, from_key);
  std::vector keys{from_key};
  extend_keys(keys, slice(tokens, 0, start + 1 - from));
  return span_name(root, keys.back());
}

Key span_name(Key root, Key key) {
  return combine(root, key);
}

Key checkpoint_name(Key root, Key key) {
  return combine(span_name(root, key), {});
}

std::ifstream open_entry(const std::filesystem::path& file, std::uint64_t offset) {
  std::ifstream in = open_for_reading(file);
  if (!in && errno == ENOENT) throw BadEntry(kMissing);
  if (!in.seekg(static_cast<std::streamoff>(offset))) {
    throw errno_failure();
  }
  return in;
}

void write_entry(std::ostream& out, const Entry& entry, ByteView payload) {
  const FixedHeader head{.flags = (entry.is_checkpoint ? kCheckpointFlag : 0) |
                                  (entry.is_landmark ? kLandmarkFlag : 0),
                         .root = entry.root,
                         .from_key = entry.from_key,
                         .parent = entry.parent,
                         .from = entry.from,
                         .start = entry.start,
                         .token_count = length(entry.tokens),
                         .producers = entry.producers,
                         .payload_bytes = payload.size(),
                         .payload_sum = payload_sum(payload)};
  const Key sum = header_sum(head, entry.tokens);
  write_items(out, std::span(&head, 1));
  write_items(out, std::span(entry.tokens));
  write_items(out, std::span(&sum, 1));
  write_items(out, payload);
}

Entry read_header(std::istream& in) {
  FixedHeader head;
  read_items(in, std::span(&head, 1));
  if (head.magic != kMagic) throw BadEntry("it is not Reprise's");
  if (head.version != kFormatVersion) {
    throw BadEntry("its format is version " + std::to_string(head.version));
  }
  // The count is clamped because it is used before the checksum can be tested.
  Tokens tokens(std::clamp(head.token_count, 0, kMostEntryTokens));
  Key sum;
  read_items(in, std::span(tokens));
  read_items(in, std::span(&sum, 1));
  const bool is_checkpoint = (head.flags & kCheckpointFlag) != 0;
  // A span must have at least one token after `start`, and a checkpoint has no tokens.
  const std::int64_t own = std::int64_t{head.start} - head.from;
  if (sum != header_sum(head, tokens) || head.from < 0 || own < 0 ||
      head.from > std::numeric_limits<Position>::max() - length(tokens) ||
      (is_checkpoint ? !tokens.empty() : own >= length(tokens))) {
    throw BadEntry("its header is damaged");
  }
  return {.is_checkpoint = is_checkpoint,
          .is_landmark = (head.flags & kLandmarkFlag) != 0,
          .root = head.root,
          .from_key = head.from_key,
          .from = head.from,
          .tokens = std::move(tokens),
          .parent = head.parent,
          .start = head.start,
          .payload_bytes = head.payload_bytes,
          .payload_sum = head.payload_sum,
          .producers = head.producers != 0 ? head.producers : producer::kUnrecorded};
}

Entry read_header(std::istream& in, const Located& located, TokenView prompt) {
  Entry entry = read_header(in);
  const Entry& wanted = located.entry;
  const TokenView tokens = slice(prompt, wanted.from, located.shared);
  if (entry.is_checkpoint != wanted.is_checkpoint || entry.root != wanted.root ||
      entry.from_key != wanted.from_key || entry.from != wanted.from || entry.to() != located.to ||
      entry.payload_bytes > wanted.payload_bytes ||
      common_prefix(entry.tokens, tokens) != length(tokens)) {
    throw BadEntry("it is another entry");
  }
  return entry;
}

void read_payload(std::istream& in, const Entry& entry, ByteRange out) {
  std::vector<Key> sums(chunks_in(out.size()));
  read_chunks(in, out, sums);
  if (sum_of(sums) != entry.payload_sum) throw BadEntry(kWrongSum);
}

void read_chunks(std::istream& in, ByteRange out, std::span<Key> sums) {
  for (std::size_t i = 0; i < chunks_in(out.size()); ++i) {
    read_items(in, chunk_of(out, i));
    sums[i] = hash(chunk_of(out, i));
  }
}

void hash_chunks(ByteView bytes, std::span<Key> sums) {
  for (std::size_t i = 0; i < chunks_in(bytes.size()); ++i) sums[i] = hash(chunk_of(bytes, i));
}

Key sum_of(std::span<const Key> sums) {
  return std::accumulate(sums.begin(), sums.end(), Key{}, combine);
}

}  // namespace reprise::storage
