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

// An open request, as of its last event.
struct Activity {
  std::string request_id;
  std::string route;
  std::string client;  // its label, or empty
  Scope scope;
  Stopwatch age;  // in this process
  double seconds_in_router = 0;
  Position prompt_tokens = 0;
  std::string waiting_for;  // or empty
  std::optional<int> slot;  // once it has left the queue
  scheduler::Usage usage;
  Stopwatch since_event;
};

enum class Stage : std::uint8_t { kQueued, kPrompt, kReply };

// How far a request is at this moment.
struct RequestProgress {
  Stage stage = Stage::kQueued;
  Position done = 0;  // of its prompt
  std::optional<double> tokens_per_second;
  std::optional<double> seconds_left;  // of its prompt
  double draft_gain = 1;               // tokens a step
};

// A batch reports nothing until it ends, so progress within one is estimated from the speed.
RequestProgress estimate_progress(const Activity& activity, const scheduler::Status& status);

Json to_json(const Activity& activity, const scheduler::Status& status);

// The requests that are open. Any thread may call it, and none waits for the engine.
class ActiveRequests {
 public:
  // Lists one for as long as it lives.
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

  // The oldest first.
  std::vector<Activity> all() const;

 private:
  mutable std::mutex mutex_;
  std::list<Activity> activities_;
};

}  // namespace reprise::server
