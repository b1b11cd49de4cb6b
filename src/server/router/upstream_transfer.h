#pragma once

#include <httplib.h>

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "server/router/model_pool.h"

namespace reprise::server {

// As much of a model's HTTP response as has arrived.
struct PartialAnswer {
  int status = 0;
  // The Content-Type.
  std::string type;
  std::string bytes;              // received, and not yet sent to the client
  bool has_ended = false;         // no more will come
  const char* problem = nullptr;  // set if it ended before it was complete
};

// One forwarded request to a model's server. httplib's client blocks until the response has ended,
// so it runs on a thread of its own, which leaves the connection's thread free to notice a hang-up.
// That thread owns the transfer, and is the only one that may call it.
//
// The response is buffered, so that a slow client does not keep the model loaded after the reply
// has finished. When the buffer is full the transfer stops reading, and it gives up if another
// model is waiting to be swapped in. A failure is reported in PartialAnswer::problem, and not
// thrown.
class UpstreamTransfer {
 public:
  // Sends the request. `lease` may be null, and is released once the whole response has arrived.
  UpstreamTransfer(const std::string& socket, httplib::Request request,
                   std::shared_ptr<ModelPool::Lease> lease);
  UpstreamTransfer(const UpstreamTransfer&) = delete;
  UpstreamTransfer& operator=(const UpstreamTransfer&) = delete;
  // Hangs up on the model, which cancels the request there, and joins the thread.
  ~UpstreamTransfer();

  // Waits up to 50 ms for more of the response. Appends at most one chunk to `taken.bytes`, and
  // updates the other members of `taken`.
  void take(PartialAnswer& taken);

 private:
  void run(httplib::Request& request);
  bool receive(const char* data, std::size_t size);

  httplib::Client client_;
  // Only the transfer's own thread uses these two.
  std::shared_ptr<ModelPool::Lease> lease_;
  double stalled_seconds_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  PartialAnswer arrival_;  // `bytes` is unused: they are in `chunks_`
  std::deque<std::string> chunks_;
  std::size_t buffered_ = 0;
  bool is_cancelled_ = false;
  std::jthread thread_;  // declared last, so it is joined first
};

}  // namespace reprise::server
