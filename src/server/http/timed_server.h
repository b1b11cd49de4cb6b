#pragma once

#include <httplib.h>

#include "base/os/socket_waiter.h"

namespace reprise::server {

// An httplib server with real deadlines. httplib's timeouts restart with every byte, so a client
// that trickles could hold its connection, and delay a shutdown, for ever.
//
// Here the headers have a deadline, a body has a minimum speed, and stop() ends every connection
// within seconds. An error response closes its connection, in such a way that a client that is
// still sending receives it. An idle connection uses no CPU time. Listener owns it.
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
