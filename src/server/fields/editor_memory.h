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

// Remembers editors' recent /infill requests, to implement --cache-reuse. An editor sends a ring of
// chunks from other files, and drops the oldest from the front as it adds new ones. Cached state is
// reused only as a prefix, so that would make every prompt miss. With this memory, the next prompt
// can be laid out to start as the last one did.
//
// Records owns it, and any thread may call it. It is bounded, lives only in RAM, and keeps each
// cache scope apart.
class EditorMemory {
 public:
  // Remembers `sent`, and returns the chunks to put in the prompt: those that the editor has
  // dropped from the front of its ring, followed by `sent`. The dropped chunks are discarded all at
  // once when they exceed half of `sent`, or when the whole would exceed `room` tokens.
  std::vector<Tokens> prepend_dropped_chunks(Scope scope, std::vector<Tokens> sent,
                                             std::int64_t room);

  // Remembers the code before the cursor, given as a hash of each line. Returns whether that code
  // is a window of fixed height that scrolls with the cursor. If not, it is taken to start at the
  // top of its file.
  bool track_window(Scope scope, std::vector<Key> lines);

  // Forgets one scope, or all scopes.
  void forget(std::optional<Scope> scope);

 private:
  struct Ring {
    std::vector<Tokens> chunks;
    std::size_t dropped = 0;  // how many leading chunks the editor no longer sends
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
