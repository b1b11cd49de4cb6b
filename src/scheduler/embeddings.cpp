#include "scheduler/embeddings.h"

#include <chrono>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "scheduler/scheduler.h"

namespace reprise::scheduler {
namespace {

constexpr unsigned kMostWaiting = 256;  // each waiting call keeps a socket open
// The seconds that running requests get for each second of embedding, so that they keep moving.
constexpr double kOthersShare = 1.0 / 3;

}  // namespace

// A lock that is granted in order of arrival. A mutex is not fair, so a request with a long list of
// inputs could keep a short query waiting until the whole list was done.
class Embeddings::TicketLock {
 public:
  explicit TicketLock(Embeddings& owner) : served_(owner.served_ticket_) {
    if (const unsigned first = served_; owner.next_ticket_ - first >= kMostWaiting) {
      throw Error(Error::Kind::kUnavailable, "the queue of embeddings is full");
    }
    const unsigned ticket = owner.next_ticket_++;
    for (unsigned now = served_; now != ticket; now = served_) served_.wait(now);
  }

  TicketLock(const TicketLock&) = delete;
  TicketLock& operator=(const TicketLock&) = delete;

  ~TicketLock() {
    ++served_;
    served_.notify_all();
  }

 private:
  std::atomic<unsigned>& served_;
};

Embeddings::Embeddings(engine::Embedder embedder, Scheduler* scheduler)
    : embedder_(std::move(embedder)),
      scheduler_(scheduler),
      own_thread_(scheduler == nullptr ? 1 : 0) {}

std::optional<std::vector<float>> Embeddings::embed(const engine::EmbeddingInput& input,
                                                    const Scales& scales,
                                                    const std::function<bool()>& is_cancelled) {
  const TicketLock turn(*this);
  std::vector<float> out;
  for (Position at = 0; at < length(input.tokens);) {
    if (is_cancelled()) return std::nullopt;
    const auto run_batch = [&] { return embedder_.read(input, at, scales, out); };
    if (scheduler_ == nullptr) {
      at = own_thread_.submit(run_batch).get();
      continue;
    }
    const double pause = scheduler_->call([&] {
      const Stopwatch watch;
      at = run_batch();
      return !scheduler_->queue().running().empty() ? watch.seconds() * kOthersShare : 0;
    });
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  }
  return out;
}

}  // namespace reprise::scheduler
