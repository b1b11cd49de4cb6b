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

// What has arrived of an answer.
struct PartialAnswer {
  int status = 0;
  std::string type;
  std::string bytes;              // that have not been passed on
  bool has_ended = false;         // no more will come
  const char* problem = nullptr;  // why it has ended before it was whole
};

// One request to a model's server. httplib waits for an answer in one call, so that has a thread of
// its own, and the client's thread can watch the client.
//
// It buffers what the client has not read, so that a finished reply holds no model. When the buffer
// is full it stops reading, and gives up if another model is waiting for this one's room.
class UpstreamTransfer {
 public:
  // It keeps `lease`, which may be null, until the model has answered.
  UpstreamTransfer(const std::string& socket, httplib::Request request,
                   std::shared_ptr<ModelPool::Lease> lease);
  UpstreamTransfer(const UpstreamTransfer&) = delete;
  UpstreamTransfer& operator=(const UpstreamTransfer&) = delete;
  // Hangs up on the model.
  ~UpstreamTransfer();

  // Waits a little for more bytes or for the end, and adds some to `taken`.
  void take(PartialAnswer& taken);

 private:
  void run(httplib::Request& request);
  bool receive(const char* data, std::size_t size);

  httplib::Client client_;
  std::shared_ptr<ModelPool::Lease> lease_;  // this and the next belong to the thread
  double stalled_seconds_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  PartialAnswer arrival_;  // its bytes are in `chunks_`
  std::deque<std::string> chunks_;
  std::size_t buffered_ = 0;
  bool is_cancelled_ = false;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace reprise::server
