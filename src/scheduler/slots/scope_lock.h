#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

#include "base/key.h"

namespace reprise::scheduler {

// Locks one scope for as long as it lives. A scope is the set of callers that may share cached
// state. EngineClient uses it so that one scope's slot actions take turns: an erase would otherwise
// leave behind the tokens that a save or a restore is holding in a sequence.
class ScopeLock {
 public:
  // The scopes that are locked. Any thread may use it, through a ScopeLock.
  struct Table {
    std::mutex mutex;
    std::condition_variable changed;
    std::set<Scope> locked;
  };

  // Blocks until no other lock has the scope.
  ScopeLock(Table& table, Scope scope) : table_(table), scope_(scope) {
    std::unique_lock lock(table.mutex);
    table.changed.wait(lock, [&] { return !table.locked.contains(scope); });
    table.locked.insert(scope);
  }
  ScopeLock(const ScopeLock&) = delete;
  ScopeLock& operator=(const ScopeLock&) = delete;
  ~ScopeLock() {
    const std::scoped_lock lock(table_.mutex);
    table_.locked.erase(scope_);
    table_.changed.notify_all();
  }

 private:
  Table& table_;
  Scope scope_;
};

}  // namespace reprise::scheduler
