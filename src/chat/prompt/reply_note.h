#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::chat {

// What Replay stores about one reply, so that a later prompt can use the tokens that were
// generated.
struct ReplyNote {
  // The reply's range of bytes in the escaped render of a prompt that contains it.
  std::size_t start = 0;
  std::size_t end = 0;
  Key prefix_hash;  // of that render, from its first byte up to `end`

  // The generated tokens, without the one that ended the reply.
  Tokens tokens;
  // A JSON array with each call's arguments, followed by each call's id if the template renders
  // ids.
  std::string arguments;
};

// Serialises a note. Notes outlive the process, so the bytes have a version and a checksum.
std::string encode(const ReplyNote& note);
// Returns nothing for bytes that are damaged, or that have another version.
std::optional<ReplyNote> decode_note(std::string_view bytes);

}  // namespace reprise::chat
