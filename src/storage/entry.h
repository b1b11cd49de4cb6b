// The stored form of cached state. An entry is one block as bytes in a file or an S3 object: a
// header with the tokens, and then libllama's saved state as the payload. Both parts have
// checksums. docs/cache-format.md describes the layout.
//
// A block is either a span, the attention KV of a run of tokens, or a checkpoint, the recurrent or
// sliding-window state at one position. Any thread may call these functions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iosfwd>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"
#include "base/key.h"
#include "base/producers.h"

namespace reprise::storage {

class Bucket;

inline constexpr std::uint32_t kFormatVersion = 1;
// Bounds what a damaged header or name can make a reader allocate. Real spans are far shorter.
inline constexpr Position kMostEntryTokens = 1 << 16;

// The size of a header that holds this many tokens.
std::uint64_t header_bytes(Position tokens);

// An entry's header.
struct Entry {
  bool is_checkpoint = false;
  bool is_landmark = false;  // a checkpoint at a fork, or after a system prompt
  Key root;                  // a hash of the model, the scope and all else that changes state
  Key from_key;              // names the tokens before `from`: see extend_keys()
  Position from = 0;
  Tokens tokens;  // from `from` on; a checkpoint has none, and `from` is its position

  // In a cache folder, entries form a tree. `parent` is the name of the span that this entry hangs
  // from, or zero for a path's first span. `start` is the position where it joins its parent. That
  // is after `from` if the folder already had the tokens between. A slot file has no tree, and
  // keeps Roots::lineage in `parent`.
  Key parent;
  Position start = 0;

  std::uint64_t payload_bytes = 0;
  Key payload_sum;          // the payload's checksum
  Producers producers = 0;  // of this state, and of all the state that it was computed from

  Position to() const { return from + length(tokens); }
  std::uint64_t header_bytes() const { return storage::header_bytes(length(tokens)); }
  // The entry's name in a cache folder.
  Key name() const;
};

// A span is named after the prefix that ends with its first token after `start`, and `key` is that
// prefix's key. So a look-up can compute the name of the next span from the prompt alone.
Key span_name(Key root, Key key);
// `key` is the key of all tokens before the checkpoint.
Key checkpoint_name(Key root, Key key);

// These three throw an Error that says what is wrong, but does not name the file. Damage throws a
// BadEntry. write_entry() ignores the payload's size and checksum in `entry`, and computes them
// from `payload`.
void write_entry(std::ostream& out, const Entry& entry, ByteView payload);
Entry read_header(std::istream& in);
void read_payload(std::istream& in, const Entry& entry, ByteRange out);

// A payload can also be read or hashed in parts, each starting at a multiple of kChunkBytes. These
// two put the hash of each chunk in `sums`, and sum_of() combines all of them into the payload's
// checksum.
void read_chunks(std::istream& in, ByteRange out, std::span<Key> sums);
void hash_chunks(ByteView bytes, std::span<Key> sums);
Key sum_of(std::span<const Key> sums);

// The result of a look-up: where an entry is, and what its header must say when it is read.
struct Located {
  std::filesystem::path file;  // or the object's key, if the entry is in the bucket
  std::uint64_t offset = 0;    // in the file; it is 0 except in a slot file
  Entry entry;                 // without its tokens, and `payload_bytes` is only an upper bound
  Position to = 0;             // where the entry ends
  Position shared = 0;         // its tokens equal the prompt's up to this position
  Bucket* bucket = nullptr;    // null unless the entry is in the bucket
  Tokens other_branch;         // for a span in the bucket, its next tokens after `shared`

  bool is_in_bucket() const { return bucket != nullptr; }
};

// Reads a header, and also throws a BadEntry unless it is the one that `located` describes and its
// tokens are the prompt's. So state is never served on the strength of a hash alone.
Entry read_header(std::istream& in, const Located& located, TokenView prompt);

// Thrown when the entry itself is damaged or missing. Only this error gets an entry removed,
// because any other, such as a failed read, may be temporary.
struct BadEntry : Error {
  explicit BadEntry(const std::string& why) : Error(Kind::kFailed, why) {}
};
inline constexpr const char* kMissing = "it is missing";
inline constexpr const char* kCutShort = "it is cut short";
inline constexpr const char* kWrongSum = "its checksum is wrong";

// Why an entry could not be used, as a value that can be passed between threads.
struct Fault {
  explicit Fault(const std::exception& error)
      : why(error.what()), is_in_entry(dynamic_cast<const BadEntry*>(&error) != nullptr) {}

  std::string why;
  bool is_in_entry;  // the error was a BadEntry
};

// Opens a file for reading at `offset`. Throws a BadEntry if there is no such file, and a plain
// Error for any other failure.
std::ifstream open_entry(const std::filesystem::path& file, std::uint64_t offset = 0);

// Payloads and weights are hashed a chunk at a time, right after the chunk is read and while it is
// still in the CPU's cache. The size is part of the stored format.
inline constexpr std::size_t kChunkBytes = std::size_t{256} << 10U;

inline std::size_t chunks_in(std::size_t bytes) {
  return (bytes + kChunkBytes - 1) / kChunkBytes;
}

}  // namespace reprise::storage
