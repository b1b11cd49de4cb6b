// A client, such as one run of an agent, can label its requests to find them again in /cache/state.
// It sends the label in a header, or as the path prefix /client/LABEL/. A label gives no privacy:
// only cache scopes keep callers apart.
#pragma once

#include <optional>
#include <string>

#include "server/http/errors.h"

namespace httplib {
struct Request;
}

namespace reprise::server {

inline constexpr const char* kClientHeader = "X-Reprise-Client";

// If the path starts with /client/LABEL/, removes that prefix and puts LABEL in the header. Call it
// before routing.
void take_client_prefix(httplib::Request& request);
// Returns a failure if the label is too long, or is not all visible ASCII.
std::optional<Failure> check_client_label(const httplib::Request& request);
// Returns the request's label, or "" if it has none.
std::string client_label(const httplib::Request& request);

}  // namespace reprise::server
