// The auth's decisions in HTTP.
#pragma once

#include <optional>

#include "server/http/auth.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

// Empty if the request has no valid key.
std::optional<Scope> identify(const Auth& auth, const httplib::Request& request);
std::optional<Scope> quota_key(const Auth& auth, const httplib::Request& request);
// Whether it has a key, or the token of a server without keys.
bool is_owner(const Auth& auth, const httplib::Request& request);

// Whether the request may go on to its route. If not, `response` is a refusal or the answer to a
// browser's preflight. It looks only at the headers.
bool admit(const Auth& auth, bool needs_key, const httplib::Request& request,
           httplib::Response& response);

}  // namespace reprise::server
