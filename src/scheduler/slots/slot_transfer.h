// Moves a conversation between the cache and a slot file, or erases it. The caller's thread does
// the file's I/O, while a request holds the conversation in a sequence.
#pragma once

#include <filesystem>

#include "scheduler/engine_client.h"
#include "scheduler/engine_thread.h"

namespace reprise::scheduler {

struct SlotAccess {
  EngineThread& thread;
  const engine::Vocabulary& vocabulary;
  const engine::Projector* projector = nullptr;
  Position context = 0;
  storage::ModelFingerprint& fingerprint;
  Scope scope;  // the caller's
  Scope tenant;
  storage::TieredStore* store = nullptr;
};

SlotTransfer save_to_file(const SlotAccess& access, int number, const std::filesystem::path& file);
// The file must have been saved under these scales.
SlotTransfer restore_from_file(const SlotAccess& access, int number,
                               const std::filesystem::path& file, const Scales& scales);

Erased erase_conversation(const SlotAccess& access, int number);

}  // namespace reprise::scheduler
