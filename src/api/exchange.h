// One HTTP request and its response, around a route.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>

#include "api/json_text.h"
#include "api/relay.h"

namespace httplib {
class ContentReader;
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::api {

inline constexpr std::size_t kMostBodyBytes = std::size_t{32} << 20U;

// A JSON object, whatever the Content-Type says. Throws kInvalid for anything else.
Json read_body(const httplib::Request& request, const httplib::ContentReader& reader);

void answer(const httplib::Request& request, httplib::Response& response, const Json& document);
void answer(const httplib::Request& request, httplib::Response& response,
            std::unique_ptr<Relay> relay);

void answer_exception(const httplib::Request& request, httplib::Response& response,
                      const std::exception_ptr& thrown);
// Gives a body to the errors that httplib finds itself.
void answer_http_error(const httplib::Request& request, httplib::Response& response);

}  // namespace reprise::api
