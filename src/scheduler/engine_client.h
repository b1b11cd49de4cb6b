#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "scheduler/client_results.h"
#include "scheduler/options.h"
#include "scheduler/request/reply.h"
#include "scheduler/request/request.h"
#include "scheduler/slots/scope_lock.h"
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
class Scheduler;

// The way from the other layers to the model. It owns the scheduler, and the one thread that runs
// the scheduler and the engine, which comments call the engine's thread.
//
// Any thread may call it. An error in one request reaches only that request's Reply. If a whole
// step fails, as when memory runs out, all open requests fail and the engine goes on.
class EngineClient {
 public:
  // Throws an Error if libllama refuses the options. `model` must outlive the client.
  EngineClient(const engine::Model& model, const SchedulerOptions& options);
  EngineClient(const EngineClient&) = delete;
  EngineClient& operator=(const EngineClient&) = delete;
  // Fails the open requests and joins the engine's thread. It saves nothing: state that is not
  // queued for the disk yet is lost, unless stop() was called.
  ~EngineClient();

  // Queues a request. Throws kInvalid for an empty prompt, an unknown token, or a bad sampling
  // field or grammar. Throws kOverflow for a prompt that leaves no room to reply, and kUnavailable
  // after stop().
  Reply submit(Request request);
  // Returns how much of the prompt would be reused and prefilled if it were submitted now. It runs
  // nothing, does not search the bucket, and throws as submit() does.
  Usage explain(Request request);
  // Says that a later prompt is likely to begin with this one, so that it is prefilled while the
  // engine is idle. It replaces the earlier prediction for the same conversation, and never blocks
  // or throws.
  //
  // `erasures` is what erasures() returned before the request that the prediction follows. If the
  // count has changed since, the call does nothing, as it could bring an erased conversation back.
  void expect(Request request, std::uint64_t erasures);
  // A count that changes whenever a conversation of this caller is erased.
  std::uint64_t erasures(Scope caller) const;

  // The next three calls do not wait for the engine's current batch.
  Status status();
  TreeSnapshot disk_snapshot(Scope scope);
  // False once the engine's thread has ended, or while one step has taken over ten minutes.
  bool is_alive() const;

  // A slot is llama-server's numbered conversation. Here it names the conversation that was last
  // served under its number, wherever that state is now. To another scope the slot is empty.
  //
  // The slot actions block until they are done. They throw kInvalid for a slot that does not exist,
  // and for a file that is missing, damaged or from another model.
  SlotTransfer save_slot(int slot, const std::filesystem::path& file, const Owner& caller = {});
  SlotTransfer restore_slot(int slot, const std::filesystem::path& file, const Owner& caller = {},
                            const Scales& scales = {});
  // Removes the conversation from every tier, except the prefix that other conversations share. It
  // does not wait for running replies to end. If a store fails, the call throws and the slot still
  // names the conversation.
  Erased erase_slot(int slot, const Owner& caller = {});
  // Returns Request::conversation of the slot's last request.
  Key conversation(int slot, const Owner& caller);
  // If `reprise cache clear` has emptied the disk, drops all cached state but that of the running
  // requests, and returns true. Call it every ClearWatch::kInterval.
  bool follow_clear();

  // Fails every open request with kUnavailable, queues the state that is worth keeping for the
  // disk, and returns when the engine's thread has ended. The writes are finished by the time that
  // the client is destroyed.
  void stop();
  // Calls stop(), waits for the writes and the uploads, and counts what was saved.
  SavedState stop_and_save();

  // The most tokens that one request may use, prompt and reply together.
  Position context() const { return context_; }
  // Returns a model file that has changed since it was loaded, or null. If there is one, every
  // batch fails.
  const std::filesystem::path* changed_file() const;
  // How many requests can run at once. It is also the number of slots.
  int parallel() const { return parallel_; }
  Adapters& adapters() { return *adapters_; }
  // Null unless the options ask for embeddings.
  Embeddings* embeddings() { return embeddings_.get(); }
  // Null if there is no disk cache.
  storage::TieredStore* store();

 private:
  void run();
  void join();
  void require_slot(int slot) const;

  std::unique_ptr<Scheduler> scheduler_;
  std::unique_ptr<Adapters> adapters_;
  std::unique_ptr<Embeddings> embeddings_;
  Position context_ = 0;
  int parallel_ = 0;

  ScopeLock::Table locked_scopes_;
  std::mutex slot_files_;  // a restore opens its file many times, and a save must not replace it

  std::atomic<bool> saves_on_exit_ = false;
  // When the current step counts as hung. It is infinite while the thread sleeps, and 0 at its end.
  std::atomic<double> step_deadline_ = std::numeric_limits<double>::infinity();
  std::once_flag joined_;
  std::thread thread_;
};

}  // namespace reprise::scheduler
