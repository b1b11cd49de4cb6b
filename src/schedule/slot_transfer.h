// Moves a conversation between the cache and a slot file. The caller's thread does the file's I/O,
// while a job holds the conversation in a sequence.
#pragma once

#include <filesystem>

#include "schedule/engine_thread.h"

namespace reprise::schedule {

struct SlotAccess {
  EngineThread& thread;
  const engine::Vocabulary& vocabulary;
  Position context = 0;
  Key root;  // within the scope
  Scope scope;
  store::Disk* disk = nullptr;
};

SlotTransfer save_to_file(const SlotAccess& access, int slot, const std::filesystem::path& file);
SlotTransfer restore_from_file(const SlotAccess& access, int slot,
                               const std::filesystem::path& file);

}  // namespace reprise::schedule
