// llama-server's slot actions: save a conversation to a file, restore it, or erase it.
//
// EngineClient calls these on the caller's thread, which blocks and does the file's I/O. Meanwhile
// a request that generates nothing holds the conversation in a sequence, and other requests keep
// running. See EngineClient for the errors.
#pragma once

#include <filesystem>

#include "scheduler/client_results.h"
#include "scheduler/scheduler.h"

namespace reprise::scheduler {

SlotTransfer save_to_file(Scheduler& scheduler, const Owner& caller, int number,
                          const std::filesystem::path& file);
// The file must have been saved under these adapter scales.
SlotTransfer restore_from_file(Scheduler& scheduler, const Owner& caller, int number,
                               const std::filesystem::path& file, const Scales& scales);
Erased erase_conversation(Scheduler& scheduler, const Owner& caller, int number);

}  // namespace reprise::scheduler
