// Moves a conversation between the cache and a slot file. The caller's thread does the file's I/O,
// while a job holds the conversation in a sequence.
#pragma once

#include <filesystem>

#include "scheduler/engine_thread.h"

namespace reprise::scheduler {

struct SlotAccess {
  EngineThread& thread;
  const engine::Vocabulary& vocabulary;
  Position context = 0;
  storage::Roots roots;
  Scope scope;  // the caller's
  storage::Disk* disk = nullptr;
};

SlotTransfer save_to_file(const SlotAccess& access, int slot, const std::filesystem::path& file);
// The file must have been saved under these scales.
SlotTransfer restore_from_file(const SlotAccess& access, int slot,
                               const std::filesystem::path& file, const Scales& scales);

}  // namespace reprise::scheduler
