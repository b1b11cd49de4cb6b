#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::server {

// What editors sent with their last infill requests, for --cache-reuse. An editor drops text from
// the front of its prompt, and state is reused only as a prefix, so the next prompt is laid out to
// start as the last one did. It is bounded, only in RAM, and separate for each scope. Any thread
// may call it.
class EditorMemory {
 public:
  // The chunks of other files to show: those that have left the front of this ring, then `sent`.
  // The former go all at once when they exceed half of `sent`, or the whole exceeds `room` tokens.
  std::vector<Tokens> prepend_dropped_chunks(Scope scope, std::vector<Tokens> sent,
                                             std::int64_t room);

  // Whether the code before the cursor, given as a hash of each line, is a window that moves with
  // the cursor. Otherwise it is taken to start at the top of its file.
  bool track_window(Scope scope, std::vector<Key> lines);

  // Of one scope, or of all.
  void forget(std::optional<Scope> scope);

 private:
  struct Ring {
    std::vector<Tokens> chunks;
    std::size_t dropped = 0;  // how many of the first the editor no longer sends
  };
  struct Editors {
    Scope key;
    std::list<Ring> rings;         // one for each editor, the latest first
    std::vector<Key> lines;        // of the last request
    std::size_t window_lines = 0;  // the height of the last window that was seen to move
  };

  Editors& editors_of(Scope scope);

  std::mutex mutex_;
  std::list<Editors> scopes_;  // the latest first
};

}  // namespace reprise::server
