#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::chat {

// What is remembered of one reply.
struct ReplyNote {
  // Where the template writes it, in the escaped text of a prompt that it came back in.
  std::size_t start = 0;
  std::size_t end = 0;
  Key prefix_hash;  // of that text up to `end`

  Tokens tokens;  // that the model wrote, without the one that ended the reply
  std::string
      arguments;  // of its calls, as a JSON array; then their ids, if the template prints those
};

// Notes outlive the process, so the bytes carry a version and a checksum.
std::string encode(const ReplyNote& note);
// Empty for damaged bytes, and for another version's.
std::optional<ReplyNote> decode_note(std::string_view bytes);

}  // namespace reprise::chat
