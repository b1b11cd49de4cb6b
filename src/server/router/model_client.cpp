#include "server/router/model_client.h"

#include <httplib.h>

#include <limits>

#include "server/routes.h"

namespace reprise::server {

httplib::Client client_of(const std::string& socket, std::chrono::seconds timeout) {
  httplib::Client client(socket, /*port=*/1);
  client.set_address_family(AF_UNIX);
  client.set_path_encode(false);
  client.set_connection_timeout(kModelTimeout);
  client.set_read_timeout(timeout);
  client.set_write_timeout(timeout);
  client.set_payload_max_length(std::numeric_limits<std::size_t>::max());
  return client;
}

std::string socket_request(const std::string& socket, const ServerOptions& options,
                           const char* path, const std::string& body) {
  httplib::Client client = client_of(socket, kModelTimeout);
  if (!options.keys.empty()) client.set_bearer_token_auth(options.keys.front());
  const httplib::Result result =
      body.empty() ? client.Get(path) : client.Post(path, body, kJsonType);
  return result && result->status == httplib::OK_200 ? result->body : "";
}

}  // namespace reprise::server
