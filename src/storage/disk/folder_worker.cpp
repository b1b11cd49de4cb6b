#include "storage/disk/folder_worker.h"

#include <spdlog/spdlog.h>

#include <cmath>

namespace reprise::storage {
namespace {

// A queue of more tasks than this means that the disk is stalled or far behind.
constexpr int kBacklogTasks = 256;

// Makes the folder report to the worker the faults that it repairs by itself.
FolderOptions reporting_to(FolderWorker* worker, FolderOptions options) {
  options.on_fault = [worker](const std::string& fault) { worker->report(fault); };
  return options;
}

}  // namespace

FolderWorker::FolderWorker(FolderOptions options, const std::function<void()>& on_done)
    : folder_(reporting_to(this, std::move(options))), writer_(1, on_done) {}

void FolderWorker::finish_start(std::optional<Key> root) {
  const std::scoped_lock lock(mutex_);
  if (root) root_ = *root;
  has_root_ = root.has_value();
  has_started_ = true;
  is_hashing_ = false;
  changed_.notify_all();
}

bool FolderWorker::wait_for_root(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, timeout, [this] { return has_started_; });
  return has_root_;
}

bool FolderWorker::is_backlogged() const {
  return queued_tasks_ > kBacklogTasks;
}

bool FolderWorker::wait_for_queue(std::size_t bytes, std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return queued_bytes_ <= bytes; });
}

double FolderWorker::seconds_behind() {
  const std::scoped_lock lock(mutex_);
  if (!has_started_) return is_hashing_ ? INFINITY : age_.seconds();
  return open_reads_.empty() ? 0 : open_reads_.front().seconds();
}

bool FolderWorker::attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const DamagedIndex& error) {
    if (!is_index_damaged_.exchange(true)) report(std::string(error.what()) + "; rebuilding it");
    ++index_damages_;
  } catch (const std::exception& error) {
    report(error.what());
  }
  return false;
}

void FolderWorker::rebuild_index_if_damaged() {
  if (is_index_damaged_ && attempt([this] { folder_.rebuild(); })) is_index_damaged_ = false;
}

void FolderWorker::report(const std::string& fault) {
  const int count = ++faults_;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_fault_, fault) != fault)
    spdlog::warn("disk cache miss {}: {}", count, fault);
}

void FolderWorker::report_recovery() {
  const std::scoped_lock lock(mutex_);
  last_fault_.clear();
}

void FolderWorker::join() {
  readers_.join();
  writer_.join();
}

// 300 ms, and half a millisecond for each token up to 30 s.
std::chrono::milliseconds root_timeout_for(std::size_t tokens) {
  return std::chrono::milliseconds(300 + std::min<std::size_t>(tokens / 2, 30'000));
}

}  // namespace reprise::storage
