#pragma once

#include <httplib.h>

namespace reprise::server {

// httplib's timeouts start again with every byte, so a client that trickles can keep its connection
// and hold up a stop for ever. Here headers have a deadline, a body has a least speed, and a stop
// ends every connection within moments. A refusal ends its connection, in such a way that a client
// that is still sending gets it.
class TimedServer final : public httplib::Server {
 public:
  TimedServer();

 private:
  bool process_and_close_socket(socket_t socket) override;
};

}  // namespace reprise::server
