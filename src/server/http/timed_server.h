#pragma once

#include <httplib.h>

#include "base/os/socket_waiter.h"

namespace reprise::server {

// httplib's timeouts start again with every byte, so a client that trickles can keep its connection
// and hold up a stop for ever. Here headers have a deadline, a body has a least speed, and a stop
// ends every connection within moments. A refusal ends its connection, in such a way that a client
// that is still sending gets it. A connection that waits takes no processor time.
class TimedServer final : public httplib::Server {
 public:
  TimedServer();

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): httplib's is not virtual
  void stop();

 private:
  bool process_and_close_socket(socket_t socket) override;

  SocketWaiter waiter_;
};

}  // namespace reprise::server
