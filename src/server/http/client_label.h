// The label by which a client, such as one run of an agent, finds its own requests again. It keeps
// nothing secret: scopes do that.
#pragma once

#include <optional>
#include <string>

#include "server/http/errors.h"

namespace httplib {
struct Request;
}

namespace reprise::server {

inline constexpr const char* kClientHeader = "X-Reprise-Client";

// Moves the LABEL of a path that starts with /client/LABEL/ to the header, before routing.
void take_client_prefix(httplib::Request& request);
// The refusal of a request whose label is not allowed.
std::optional<Failure> check_client_label(const httplib::Request& request);
// Empty if it has none.
std::string client_label(const httplib::Request& request);

}  // namespace reprise::server
