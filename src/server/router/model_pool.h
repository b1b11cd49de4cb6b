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

// A snapshot of one model's state in the router.
struct ModelView {
  ModelEntry entry;
  ModelUse use;
  bool is_checking = false;    // its files are being downloaded or checked
  int waiting = 0;             // requests that wait for it in the router
  bool has_loaded = false;     // it has been loaded at least once
  bool is_asleep = false;      // it was stopped for being idle
  std::optional<int> failure;  // the exit status, if it last ended in an error
  std::string socket;          // of its process; valid while it is loaded
  // The model's last responses to /props and /v1/models. The router uses them while it is not
  // loaded.
  std::string props;
  std::string models;
  std::shared_ptr<ModelRecords> records = std::make_shared<ModelRecords>();

  // Returns llama-server's name for the state: loading, loaded, sleeping or unloaded.
  const char* status() const;
};

// Starts and stops the models' processes as requests need them, and queues the requests that must
// wait. plan_swaps() makes the decisions. A supervisor thread notices when a process is ready, has
// ended or is idle, and a model that crashes is restarted.
//
// Router owns it, and any thread may call it. A model's name may be an alias. An unknown name
// throws kInvalid. If a model fails to load, the requests that wait for it get an Error.
class ModelPool {
  struct Ticket;

 public:
  // One request's claim on a model. It waits in the queue until the model is loaded and the request
  // is admitted. From then on it keeps the model loaded until the lease is destroyed, unless
  // unload(), reload() or stop() ends the model. Only one thread at a time may use it.
  class Lease {
   public:
    // Joins the queue. A model that sleeps is woken, but one that is unloaded is started only if
    // `loads`. Otherwise this throws an Error, as it does if the queue is full.
    Lease(ModelPool& pool, const std::string& name, bool loads, QuotaKey key);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Returns true once the request is admitted, and false after `timeout` or a hang-up. Throws an
    // Error if the model fails to load, or if the total wait exceeds RouterOptions::longest_wait.
    bool wait(std::chrono::seconds timeout, const std::function<bool()>& hung_up);
    // The model's socket. Valid once wait() has returned true.
    std::string socket() const;
    // The time since the lease was made, and the reason for the wait. Empty if it was admitted at
    // once.
    RouterWait waited() const;
    // Whether some request is waiting for a loaded model to stop and make room for its own.
    bool is_swap_waiting() const;

   private:
    ModelPool& pool_;
    std::optional<Quota::Share> queue_share_;
    std::shared_ptr<Ticket> ticket_;
    std::string waits_for_;
    Stopwatch age_;
  };

  // `options` must outlive the pool. Throws if the models cannot be listed.
  explicit ModelPool(const RouterOptions& options);
  ModelPool(const ModelPool&) = delete;
  ModelPool& operator=(const ModelPool&) = delete;
  // Stops the processes and waits for them. All leases must be gone by then.
  ~ModelPool() = default;

  // These start the change and return without waiting for it.
  void load(const std::string& name);
  void unload(const std::string& name);
  // Lists the models again, and unloads each whose arguments have changed or that is gone.
  void reload();
  // Refuses all requests from now on, and stops every model.
  void stop();
  // Remembers the body of a POST to /lora-adapters, to replay it to each later process of the
  // model.
  void keep_adapters(const std::string& name, std::string body);

  ModelView view(const std::string& name) const;
  std::vector<ModelView> views() const;

 private:
  struct PooledModel : ModelView {
    std::unique_ptr<ModelProcess> process;
    // A process that only downloads and checks the model's files. It does not count as a loaded
    // model.
    std::unique_ptr<ModelProcess> check;
    std::string adapters;
    Stopwatch since_start;
    int early_crashes = 0;  // in a row
    bool is_removed = false;
  };

  // One place in the queue.
  struct Ticket {
    std::size_t model = 0;
    // False for a load that no request waits for, as from /models/load or a restart.
    bool has_client = false;
    bool awaits_check = false;
    bool is_admitted = false;
    std::string socket;  // once it is admitted
    std::optional<Error> refusal;
  };

  // The caller of these must hold `mutex_`.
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

  // These run on the supervisor's thread. They release the lock while they wait, or query a model.
  void supervise(const std::stop_token& stop);
  void try_finish_load(std::size_t index, std::unique_lock<std::mutex>& lock);

  const RouterOptions& options_;
  Quota waiting_{512, "512 requests that wait for a model"};
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<PooledModel> models_;  // never shrinks, so indices stay valid
  std::list<std::shared_ptr<Ticket>> queue_;
  bool is_stopped_ = false;
  bool is_schedule_due_ = false;  // a lease has ended while other requests wait
  std::jthread supervisor_;       // declared last, so it is joined first
};

}  // namespace reprise::server
