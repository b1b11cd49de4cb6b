#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "scheduler/options.h"
#include "scheduler/request/output_stream.h"
#include "scheduler/request/request.h"
#include "scheduler/status.h"

namespace reprise::engine {
class Model;
}

namespace reprise::storage {
class TieredStore;
}

namespace reprise::scheduler {

class Adapters;
class Embeddings;

struct SlotTransfer {
  Position tokens = 0;
  std::uint64_t bytes = 0;
};

struct Erased {
  Position tokens = 0;
  Key conversation;  // as Request's
};

// Of the conversations that were served last.
struct SavedState {
  int conversations = 0;
  std::int64_t tokens = 0;
  std::int64_t tokens_on_disk = 0;  // from which they can resume
};

// Owns the engine and the one thread that runs it. Any thread may call it.
class EngineClient {
 public:
  // Throws an Error if libllama refuses the options. `model` must outlive the scheduler.
  EngineClient(const engine::Model& model, const SchedulerOptions& options);
  ~EngineClient();

  // Queues a request. Throws kInvalid for an empty prompt, an unknown token or a bad sampling
  // field or grammar, kOverflow for a prompt that leaves no room to reply, and kUnavailable after
  // stop().
  Reply submit(Request request);
  // What submitting it now would reuse and read. It changes nothing, does not ask the bucket,
  // and throws as submit() does.
  Usage explain(Request request);
  // Says that a later prompt is likely to begin with this one, which is worth reading in idle time.
  // It replaces what was expected of the same conversation. It never waits or throws.
  // `erasures` is what erasures() gave before the request that it follows. If that has changed, it
  // does nothing, as it could bring an erased conversation back.
  void expect(Request request, std::uint64_t erasures);
  std::uint64_t erasures(Scope caller) const;

  // These do not wait for the engine's batch.
  Status status();
  TreeSnapshot disk_snapshot(Scope scope);
  // False once the engine's thread has ended, or while it hangs.
  bool is_alive() const;

  // A slot names the conversation that was last served under its number, wherever its state is now.
  // To another scope it is empty.
  // These wait until they are done. They throw kInvalid for a slot that does not exist, and for a
  // file that is missing, damaged or another model's.
  SlotTransfer save_slot(int slot, const std::filesystem::path& file, const Owner& caller = {});
  SlotTransfer restore_slot(int slot, const std::filesystem::path& file, const Owner& caller = {},
                            const Scales& scales = {});
  // Removes the conversation from every tier, as far as no other shares it. It waits for no
  // reply. If a store fails, it throws and the slot still names the conversation.
  Erased erase_slot(int slot, const Owner& caller = {});
  // That of the slot's last request.
  Key conversation(int slot, const Owner& caller);
  // Forgets all but the running requests, if `reprise cache clear` has emptied the disk. Returns
  // whether it had. Call it at ClearWatch::kInterval.
  bool follow_clear();

  // Ends every open request with kUnavailable, and returns when the engine's thread has ended. What
  // is not on the disk yet is written by the time that the scheduler is destroyed.
  void stop();
  // Stops, and waits for those writes.
  SavedState stop_and_save();

  // The most tokens that one request may use, prompt and reply together.
  Position context() const;
  // A model's file that has changed under its weights, or null. Every decode then fails.
  const std::filesystem::path* changed_file() const;
  // Requests that run at once.
  int parallel() const;
  Adapters& adapters();
  // Null unless the options ask for them.
  Embeddings* embeddings();
  // Null if there is none.
  storage::TieredStore* store();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace reprise::scheduler
