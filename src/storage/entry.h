// A span or checkpoint as bytes in a file. docs/cache-format.md describes the layout.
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
inline constexpr Position kMostEntryTokens = 1 << 16;

std::uint64_t header_bytes(Position tokens);

struct Entry {
  bool is_checkpoint = false;
  bool is_landmark = false;  // a checkpoint at a fork, or after a system prompt
  Key root;                  // names the model, and all else that changes its state
  Key from_key;              // of the tokens before `from`
  Position from = 0;
  Tokens tokens;  // from there on; a checkpoint has none, and `from` is its position

  // Its place in a cache folder. What lies below `start` was there already when it was written.
  Key parent;  // the name of the span that it hangs from, or zero; a slot file's lineage
  Position start = 0;

  std::uint64_t payload_bytes = 0;
  Key payload_sum;
  Producers producers = 0;  // of its state, and of all that the state was computed from

  Position to() const { return from + length(tokens); }
  std::uint64_t header_bytes() const { return storage::header_bytes(length(tokens)); }
  // Its name in a cache folder.
  Key name() const;
};

// The names of the span whose first own token ends at `key`, and of the checkpoint there.
Key span_name(Key root, Key key);
Key checkpoint_name(Key root, Key key);

// All three throw an Error that says what is wrong, but not with which file.
// Writing takes the payload's size and checksum from the payload itself.
void write_entry(std::ostream& out, const Entry& entry, ByteView payload);
Entry read_header(std::istream& in);
void read_payload(std::istream& in, const Entry& entry, ByteRange out);

// A payload can also be read in parts that start at whole chunks. Its checksum is the sum of
// theirs.
void read_chunks(std::istream& in, ByteRange out, std::span<Key> sums);
void hash_chunks(ByteView bytes, std::span<Key> sums);
Key sum_of(std::span<const Key> sums);

// Where an entry is, and what it must be to be of use.
struct Located {
  std::filesystem::path file;  // or its key in the bucket
  std::uint64_t offset = 0;
  Entry entry;  // without its tokens; the payload's size is an upper bound
  Position to = 0;
  Position shared = 0;       // its tokens are the prompt's up to here
  Bucket* bucket = nullptr;  // if it is there
  Tokens other_branch;       // of a span in the bucket: how it goes on from `shared`

  bool is_in_bucket() const { return bucket != nullptr; }
};

// Also throws unless it is that entry, with the prompt's own tokens.
Entry read_header(std::istream& in, const Located& located, TokenView prompt);

// What is thrown where the fault lies in the entry itself. Only that removes one: any other error
// may pass.
struct BadEntry : Error {
  explicit BadEntry(const std::string& why) : Error(Kind::kFailed, why) {}
};
inline constexpr const char* kMissing = "it is missing";
inline constexpr const char* kCutShort = "it is cut short";
inline constexpr const char* kWrongSum = "its checksum is wrong";

struct Fault {
  explicit Fault(const std::exception& error)
      : why(error.what()), is_in_entry(dynamic_cast<const BadEntry*>(&error) != nullptr) {}

  std::string why;
  bool is_in_entry;
};

// Throws a BadEntry if there is no such file.
std::ifstream open_entry(const std::filesystem::path& file, std::uint64_t offset = 0);

// Payloads and weights are hashed a chunk at a time, while the chunk is in the CPU's cache.
inline constexpr std::size_t kChunkBytes = std::size_t{256} << 10U;

inline std::size_t chunks_in(std::size_t bytes) {
  return (bytes + kChunkBytes - 1) / kChunkBytes;
}

}  // namespace reprise::storage
