#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "engine/options.h"
#include "scheduler/request/reply.h"
#include "scheduler/request/request.h"
#include "scheduler/status.h"
#include "storage/s3/bucket_options.h"

namespace reprise::engine {
class Model;
}

namespace reprise::storage {
class Disk;
}

namespace reprise::scheduler {

class Adapters;
class Embeddings;

struct DiskOptions {
  std::filesystem::path folder;
  std::optional<std::size_t> bytes;  // empty takes a share of the free space
  std::size_t daily_writes = std::size_t{100} << 30U;
  std::optional<storage::BucketOptions> bucket;  // that the folder is shared through
};

struct SchedulerOptions {
  engine::EngineOptions engine;
  std::size_t ram_bytes = std::size_t{8192} << 20U;
  std::optional<DiskOptions> disk;
  bool reads_ahead = true;  // in idle time
};

struct SlotState {
  bool is_busy = false;
  Position tokens = 0;  // of its last finished conversation
};

struct SlotTransfer {
  Position tokens = 0;
  std::uint64_t bytes = 0;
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
  // Says that a later prompt is likely to begin with `tokens`, which are worth reading in idle
  // time. It replaces what was expected of the same conversation. It never waits or throws.
  // `scope`, here and in draw(), is the state's: see scaled().
  void expect(Tokens tokens, Scope scope);

  // These wait for at most one micro-batch.
  Status status();
  TreeSnapshots draw(Scope scope);

  // A slot names the conversation that was last served under its number, wherever its state is now.
  // To another scope it is empty.
  // These wait until they are done. They throw kInvalid for a slot that does not exist, and for a
  // file that is missing, damaged or another model's.
  std::vector<SlotState> slots(Scope scope = {});
  SlotTransfer save_slot(int slot, const std::filesystem::path& file, Scope scope = {});
  SlotTransfer restore_slot(int slot, const std::filesystem::path& file, Scope scope = {},
                            const Scales& scales = {});
  // Removes the conversation from the cache, as far as no other shares it. Returns its length.
  Position erase_slot(int slot, Scope scope = {});

  // Ends every open request with kUnavailable, and returns when the engine's thread has ended. What
  // is not on the disk yet is written by the time that the scheduler is destroyed.
  void stop();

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
  storage::Disk* disk();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace reprise::scheduler
