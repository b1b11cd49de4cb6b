// The auth's decisions in HTTP.
#pragma once

#include "server/http/auth.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

// Whether the request may go on to its route. If not, `response` is a refusal or the answer to a
// browser's preflight. It looks only at the headers.
bool admit(const Auth& auth, bool needs_key, const httplib::Request& request,
           httplib::Response& response);
// Of a request that was admitted and needed a key.
const Caller& caller_of(const httplib::Response& response);

}  // namespace reprise::server
