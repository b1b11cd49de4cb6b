#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/stopwatch.h"
#include "server/limits/quota.h"
#include "server/protocol/router_wait.h"
#include "server/router/model_process.h"
#include "server/router/swap_plan.h"

namespace reprise::server {

// A model as it was at one moment.
struct ModelView {
  ModelEntry entry;
  ModelUse use;
  bool is_checking = false;    // its files are being downloaded or checked
  int waiting = 0;             // requests, in the router
  bool has_loaded = false;     // at any time
  bool is_asleep = false;      // it was stopped for being idle
  std::optional<int> failure;  // the exit status, if it last ended in an error
  std::string socket;          // while it is loaded
  // Its last answers to these routes, which stand in while it is not loaded.
  std::string props;
  std::string models;
  std::shared_ptr<ModelRecords> records = std::make_shared<ModelRecords>();

  // llama-server's word for its state.
  const char* status() const;
};

// Starts and stops the models' processes, as requests need them. Any thread may call it. A name may
// be an alias, and one that no model has throws kInvalid.
class ModelPool {
  struct Ticket;

 public:
  // A request's place in the queue. From its turn on, it keeps the model loaded until it is
  // destroyed, unless that is unloaded by name. For one thread at a time.
  class Lease {
   public:
    // Starts the model if `loads` or if it sleeps. Throws an Error if it may not be loaded.
    Lease(ModelPool& pool, const std::string& name, bool loads, QuotaKey key);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Whether its turn came within `patience`, and before the client hung up. Throws an Error if
    // the model fails to load, or the request has waited too long in all.
    bool wait(std::chrono::seconds timeout, const std::function<bool()>& hung_up);
    // Once its turn has come.
    std::string socket() const;
    // So far. Nothing if its turn came at once.
    RouterWait waited() const;
    // Whether another request waits for a loaded model to make room.
    bool is_swap_waiting() const;

   private:
    ModelPool& pool_;
    std::optional<Quota::Share> queue_share_;
    std::shared_ptr<Ticket> ticket_;
    std::string waits_for_;
    Stopwatch age_;
  };

  // `options` must outlive it. Throws what listing the models throws.
  explicit ModelPool(const RouterOptions& options);
  ModelPool(const ModelPool&) = delete;
  ModelPool& operator=(const ModelPool&) = delete;
  // Stops the processes, and waits. No lease may be left.
  ~ModelPool() = default;

  // These do not wait.
  void load(const std::string& name);
  void unload(const std::string& name);
  // Lists the models again, and unloads those that have changed or gone.
  void reload();
  // Refuses all requests from now on, and stops every model.
  void stop();
  // The body of POST /lora-adapters, for the model's later processes.
  void keep_adapters(const std::string& name, std::string body);

  ModelView view(const std::string& name) const;
  std::vector<ModelView> views() const;

 private:
  struct PooledModel : ModelView {
    std::unique_ptr<ModelProcess> process;
    std::unique_ptr<ModelProcess> check;  // of its files, which takes no room
    std::string adapters;
    Stopwatch since_start;
    int early_crashes = 0;  // in a row
    bool is_removed = false;
  };

  struct Ticket {
    std::size_t model = 0;
    bool has_client = false;
    bool awaits_check = false;
    bool is_admitted = false;
    std::string socket;  // once it is admitted
    std::optional<Error> refusal;
  };

  // These need the lock.
  std::size_t find(const std::string& name) const;
  std::shared_ptr<Ticket> enqueue(std::size_t index, bool has_client);
  ModelView view_of(std::size_t index) const;
  bool is_running_or_wanted(std::size_t index) const;
  bool is_at_model_limit(std::size_t index) const;
  bool needs_check(std::size_t index) const;
  const char* reason_to_wait(std::size_t index) const;
  void schedule();
  std::unique_ptr<ModelProcess> spawn(std::size_t index, bool only_checks);
  void start(std::size_t index);
  void stop_model(PooledModel& model);
  void refuse_waiting(std::size_t index, const Error& error);
  void fail_load(std::size_t index, int status);
  void handle_check_exit(std::size_t index);
  void handle_process_exit(std::size_t index);
  void put_to_sleep(PooledModel& model);

  // The supervisor's. They let go of the lock while they wait, or ask a model.
  void supervise(const std::stop_token& stop);
  void try_finish_load(std::size_t index, std::unique_lock<std::mutex>& lock);

  const RouterOptions& options_;
  Quota waiting_{512, "512 requests that wait for a model"};
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<PooledModel> models_;  // a model keeps its index
  std::list<std::shared_ptr<Ticket>> queue_;
  bool is_stopped_ = false;
  std::jthread supervisor_;  // last, so that it ends first
};

}  // namespace reprise::server
