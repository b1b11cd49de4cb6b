#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>

#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "storage/disk/folder.h"

namespace reprise::storage {

// A cache folder and the threads that use it: one writer, which makes all changes in order, and two
// readers. Other threads hand their work to these, so a disk that hangs cannot hang them.
//
// TieredStore owns it. Any thread may call it. An exception in the work is logged and counted as a
// fault, and the work's result is then default-constructed. The writer rebuilds a damaged index
// before its next task.
class FolderWorker {
 public:
  // `on_done` is called on the writer's thread after each of its tasks.
  FolderWorker(FolderOptions options, const std::function<void()>& on_done);

  Folder& folder() { return folder_; }
  const Folder& folder() const { return folder_; }

  // Entries are named after the model's root key, which is known only once the model's files have
  // been hashed. The writer's first task finds it, and reports through these two methods. An empty
  // `root` means that the files could not be hashed, so the folder stays unused.
  void set_hashing(bool is_hashing) { is_hashing_ = is_hashing; }
  void finish_start(std::optional<Key> root);

  bool is_hashing() const { return is_hashing_; }
  bool has_root() const { return has_root_; }
  // Waits for finish_start(), and returns has_root().
  bool wait_for_root(std::chrono::milliseconds timeout);
  // Valid only if has_root(), and constant from then on.
  Key root() const { return root_; }
  double seconds_since_start() const { return age_.seconds(); }

  // Queues `work` for the writer, and returns a future of its result. `bytes` is the memory that
  // the work holds until it has run.
  template <typename Work>
  auto queue(std::size_t bytes, Work work);
  // The memory that queued work holds, including the task that is running. Each task counts one
  // byte more, so 0 means idle.
  std::size_t queued_bytes() const { return queued_bytes_; }
  // Whether the queue is so long that optional work, such as recording a use, should be skipped.
  bool is_backlogged() const;
  // Returns whether queued_bytes() fell to `bytes` in time.
  bool wait_for_queue(std::size_t bytes, std::chrono::milliseconds timeout);

  // Runs `work` on a reader, and returns a future of its result. The work must catch its own
  // exceptions, as with attempt().
  template <typename Work>
  auto read(Work work);
  // Like read(), but waits for the result. Returns nothing once seconds_behind() passes `timeout`.
  // A disk that hangs therefore delays only the first callers, and later ones queue nothing.
  template <typename Work>
  auto read_within(double timeout_seconds, Work work);
  // Like read(), but seconds_behind() ignores it. For slow reads that no request waits for.
  template <typename Work>
  auto read_in_background(Work work) {
    return readers_.submit(std::move(work));
  }
  // How long the oldest unfinished read has waited. It is infinite while new weights are hashed,
  // because the disk seldom has state for those, and no request should wait for it.
  double seconds_behind();

  // Runs `work` on the calling thread, and reports an exception as a fault. Returns false if `work`
  // threw.
  bool attempt(const std::function<void()>& work);
  // Calls `work` with the Index on the calling thread, which blocks on the disk. The result is
  // default-constructed if the folder is not open or `work` throws.
  template <typename Work>
  auto query_index(Work work);

  bool is_index_damaged() const { return is_index_damaged_; }
  // How often the index has been found damaged. A look-up during which this changed may lack
  // entries.
  int index_damages() const { return index_damages_; }
  // Only the writer may call this.
  void rebuild_index_if_damaged();

  // Counts a fault. It is logged unless it repeats the last one, because a full or read-only disk
  // fails every write in the same way.
  void report(const std::string& fault);
  // A write has succeeded, so the next fault is logged whatever it is.
  void report_recovery();
  int faults() const { return faults_; }

  // Finishes the work that is queued and ends the threads. Nothing may be queued afterwards.
  void join();

 private:
  Folder folder_;
  Stopwatch age_;
  Key root_;
  std::atomic<bool> has_root_ = false;
  std::atomic<bool> is_hashing_ = false;
  std::atomic<bool> is_index_damaged_ = false;
  std::atomic<int> index_damages_ = 0;
  std::atomic<int> faults_ = 0;
  std::atomic<std::size_t> queued_bytes_ = 0;
  std::atomic<int> queued_tasks_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_started_ = false;
  std::list<Stopwatch> open_reads_;  // the oldest first
  std::string last_fault_;

  ThreadPool writer_;
  ThreadPool readers_{2};
};

template <typename Work>
auto FolderWorker::queue(std::size_t bytes, Work work) {
  queued_bytes_ += bytes + 1;
  ++queued_tasks_;
  return writer_.submit([this, bytes, work = std::move(work)]() mutable {
    rebuild_index_if_damaged();
    std::invoke_result_t<Work> result{};
    // The temporary frees what the work holds before its bytes are subtracted.
    attempt([&] { result = Work(std::move(work))(); });
    const std::scoped_lock lock(mutex_);
    queued_bytes_ -= bytes + 1;
    --queued_tasks_;
    changed_.notify_all();
    return result;
  });
}

template <typename Work>
auto FolderWorker::read(Work work) {
  const std::scoped_lock lock(mutex_);
  const auto open_read = open_reads_.emplace(open_reads_.end());
  return readers_.submit([this, open_read, work = std::move(work)] {
    auto result = work();
    const std::scoped_lock reader_lock(mutex_);
    open_reads_.erase(open_read);
    return result;
  });
}

template <typename Work>
auto FolderWorker::read_within(double timeout_seconds, Work work) {
  using Result = std::optional<std::invoke_result_t<Work>>;
  const std::chrono::duration<double> time_left(timeout_seconds - seconds_behind());
  if (time_left.count() <= 0) return Result();
  auto answer = read(std::move(work));
  if (is_ready(answer, ceil<std::chrono::milliseconds>(time_left))) return Result(answer.get());
  report("the disk is slow to answer");
  return Result();
}

template <typename Work>
auto FolderWorker::query_index(Work work) {
  std::invoke_result_t<Work, Index&> result{};
  if (folder_.budget() > 0) attempt([&] { result = folder_.with_index(work); });
  return result;
}

// How long a look-up for this many tokens waits for the root. Hashing new weights takes seconds,
// and only a long prompt gains by waiting for that.
std::chrono::milliseconds root_timeout_for(std::size_t tokens);

}  // namespace reprise::storage
