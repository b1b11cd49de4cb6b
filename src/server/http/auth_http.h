// Applies Auth's decisions to HTTP requests, before they are routed.
#pragma once

#include "server/http/auth.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

// Checks the request's Host, Origin, API key, declared size and client label, without reading its
// body. It sets the CORS headers, and attaches the Caller to `response`. Returns false if the
// request must not be routed, and `response` is then a refusal or the answer to a CORS preflight.
// Throws what Auth::identify() throws.
bool admit(const Auth& auth, bool needs_key, const httplib::Request& request,
           httplib::Response& response);
// Returns the Caller that admit() attached. Throws if the route needed no key, and so has none.
const Caller& caller_of(const httplib::Response& response);

}  // namespace reprise::server
