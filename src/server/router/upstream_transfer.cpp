#include "server/router/upstream_transfer.h"

#include <spdlog/spdlog.h>

#include <atomic>
#include <chrono>
#include <utility>

#include "base/bytes.h"
#include "server/router/model_client.h"

namespace reprise::server {
namespace {

constexpr std::chrono::milliseconds kHangUpPoll{50};
// A transfer may always buffer one chunk. Beyond that it must stay within both its own limit and
// the limit for all transfers together.
constexpr std::size_t kChunkBytes = 64 << 10;
constexpr std::size_t kMostBuffered = 16 * kMiB;
constexpr std::size_t kMostBufferedByAll = 64 * kMiB;
// A client counts as slow once its full buffer has stalled the transfer for this long in total.
constexpr double kLongestStallSeconds = 2;

constexpr const char* kModelEnded = "the model's process ended; send the request again";
constexpr const char* kReadTooSlowly =
    "the answer was read too slowly while another model was waiting; send the request again";

std::atomic<std::size_t> buffered_by_all = 0;

}  // namespace

// There is in effect no timeout, since a reply may take any time. A model that freezes is killed by
// ModelProcess, and that ends the transfer.
UpstreamTransfer::UpstreamTransfer(const std::string& socket, httplib::Request request,
                                   std::shared_ptr<ModelPool::Lease> lease)
    : client_(client_of(socket, std::chrono::days(7))),
      lease_(std::move(lease)),
      thread_([this, own = std::move(request)]() mutable { run(own); }) {}

// httplib's stop() has no effect before the client has connected, so repeat it until the thread
// ends.
UpstreamTransfer::~UpstreamTransfer() {
  std::unique_lock lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_all();
  while (!arrival_.has_ended) {
    lock.unlock();
    client_.stop();
    lock.lock();
    changed_.wait_for(lock, std::chrono::milliseconds(1), [this] { return arrival_.has_ended; });
  }
  buffered_by_all -= buffered_;
}

void UpstreamTransfer::take(PartialAnswer& taken) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kHangUpPoll, [this] { return !chunks_.empty() || arrival_.has_ended; });
  std::string bytes = std::move(taken.bytes);
  if (!chunks_.empty()) {
    bytes += chunks_.front();
    buffered_ -= chunks_.front().size();
    buffered_by_all -= chunks_.front().size();
    chunks_.pop_front();
    changed_.notify_all();
  }
  taken = arrival_;
  taken.bytes = std::move(bytes);
  taken.has_ended = arrival_.has_ended && chunks_.empty();
}

bool UpstreamTransfer::receive(const char* data, std::size_t size) {
  std::unique_lock lock(mutex_);
  while (!is_cancelled_ && buffered_ >= kChunkBytes &&
         (buffered_ >= kMostBuffered || buffered_by_all >= kMostBufferedByAll)) {
    if (stalled_seconds_ > kLongestStallSeconds && lease_ && lease_->is_swap_waiting()) {
      arrival_.problem = kReadTooSlowly;
      return false;
    }
    const Stopwatch stall;
    changed_.wait_for(lock, kHangUpPoll);
    stalled_seconds_ += stall.seconds();
  }
  if (chunks_.empty() || chunks_.back().size() + size > kChunkBytes) chunks_.emplace_back();
  chunks_.back().append(data, size);
  buffered_ += size;
  buffered_by_all += size;
  changed_.notify_all();
  return !is_cancelled_;
}

void UpstreamTransfer::run(httplib::Request& request) {
  request.response_handler = [this](const httplib::Response& head) {
    const std::scoped_lock lock(mutex_);
    arrival_.status = head.status;
    arrival_.type = head.get_header_value("Content-Type");
    return true;
  };
  request.content_receiver = [this](const char* data, std::size_t size, auto, auto) {
    return receive(data, size);
  };
  bool is_whole = false;
  try {
    httplib::Response unused;
    httplib::Error error{};
    is_whole = client_.send(request, unused, error);
  } catch (const std::exception& error) {
    spdlog::warn("passing a request on failed: {}", error.what());
  }
  lease_.reset();
  const std::scoped_lock lock(mutex_);
  arrival_.has_ended = true;
  if (!is_whole && arrival_.problem == nullptr) arrival_.problem = kModelEnded;
  changed_.notify_all();
}

}  // namespace reprise::server
