#include "chat/prompt/reply_note.h"

#include <cstdint>
#include <cstring>

namespace reprise::chat {
namespace {

// Numbers are stored in the machine's byte order. A note in the other order fails to match this.
constexpr std::uint32_t kVersion = 1;

// A stored note is a checksum of all that follows, this header, the tokens, and the arguments.
struct NoteHeader {
  std::uint32_t version;
  std::uint32_t tokens;  // how many
  std::uint64_t start;
  std::uint64_t end;
  Key prefix_hash;
};

template <typename T>
std::string bytes_of(const T* values, std::size_t count = 1) {
  return count == 0 ? "" : std::string(reinterpret_cast<const char*>(values), count * sizeof(T));
}

// Removes a T from the start of `bytes`. The caller must have checked that there are enough.
template <typename T>
T take(std::string_view& bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace

std::string encode(const ReplyNote& note) {
  const NoteHeader header{kVersion, static_cast<std::uint32_t>(note.tokens.size()), note.start,
                          note.end, note.prefix_hash};
  const std::string body =
      bytes_of(&header) + bytes_of(note.tokens.data(), note.tokens.size()) + note.arguments;
  const Key checksum = hash(body);
  return bytes_of(&checksum) + body;
}

std::optional<ReplyNote> decode_note(std::string_view bytes) {
  if (bytes.size() < sizeof(Key) + sizeof(NoteHeader)) return std::nullopt;
  if (const Key checksum = take<Key>(bytes); checksum != hash(bytes)) return std::nullopt;
  const auto header = take<NoteHeader>(bytes);
  if (header.version != kVersion || header.start > header.end ||
      header.tokens > bytes.size() / sizeof(Token)) {
    return std::nullopt;
  }
  ReplyNote note{header.start, header.end, header.prefix_hash, Tokens(header.tokens)};
  for (Token& token : note.tokens) token = take<Token>(bytes);
  note.arguments = bytes;
  return note;
}

}  // namespace reprise::chat
