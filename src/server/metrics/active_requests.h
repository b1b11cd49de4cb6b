#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/key.h"
#include "base/stopwatch.h"
#include "scheduler/request/request.h"
#include "scheduler/status.h"
#include "server/http/json_text.h"

namespace reprise::server {

// The state of an open request, as of its last event from the scheduler.
struct Activity {
  std::string request_id;
  std::string route;
  std::string client;  // the label from X-Reprise-Client, or empty
  Scope scope;
  Stopwatch age;  // since the request reached this process
  double seconds_in_router = 0;
  Position prompt_tokens = 0;
  std::string waiting_for;  // a name from wait_name(), or empty
  std::optional<int> slot;  // set once it has left the queue
  scheduler::Usage usage;
  Stopwatch since_event;
};

enum class Stage : std::uint8_t { kQueued, kPrompt, kReply };

// An estimate of how far a request has got at this moment.
struct RequestProgress {
  Stage stage = Stage::kQueued;
  Position done = 0;  // prompt tokens reused or prefilled
  std::optional<double> tokens_per_second;
  std::optional<double> seconds_left;  // until the prefill ends
  double draft_gain = 1;               // tokens generated per decode step
};

// The scheduler reports nothing until a batch ends, so progress within the running batch is
// estimated from the speed of prefill.
RequestProgress estimate_progress(const Activity& activity, const scheduler::Status& status);

Json to_json(const Activity& activity, const scheduler::Status& status);

// The list of open requests, for /slots, /metrics and /cache/state. Records owns it. Any thread may
// call it, and no call waits for the engine.
class ActiveRequests {
 public:
  // Keeps one request in the list until it is destroyed. The list must outlive it.
  class Registration {
   public:
    Registration(ActiveRequests& owner, Activity activity);
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration();

    void set_waiting_for(std::string reason);
    void update(int slot, const scheduler::Usage& usage);

   private:
    ActiveRequests& owner_;
    std::list<Activity>::iterator place_;
  };

  // Returns a copy of the list, the oldest first.
  std::vector<Activity> all() const;

 private:
  mutable std::mutex mutex_;
  std::list<Activity> activities_;
};

}  // namespace reprise::server
