// One HTTP request and its response, around a route.
#pragma once

#include <exception>
#include <memory>

#include "server/http/errors.h"
#include "server/http/json_text.h"
#include "server/http/page.h"
#include "server/routes.h"

namespace httplib {
class ContentReader;
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

using Body = std::shared_ptr<const Json>;

inline constexpr const char* kIdHeader = "X-Request-Id";
inline constexpr const char* kKeepToolsHeader = "X-Reprise-Keep-Tools";
inline constexpr const char* kEventsType = "text/event-stream";
inline constexpr int kClientHungUp = 499;

bool has_body(const httplib::Request& request);
// The name that the log has for its request.
std::string id_of(const httplib::Response& response);
// Tells proxies to pass a stream on as it comes.
void disable_proxy_buffering(httplib::Response& response);

// The body's bytes. Throws kInvalid if they do not arrive, and what `memory` throws.
std::string read_body_text(const httplib::Request& request, const httplib::ContentReader& reader,
                           RequestMemory& memory);

// The body as JSON, whatever the Content-Type says, or null if there is none. Throws kInvalid for
// anything else, and what `memory` throws.
Body read_body(const httplib::Request& request, const httplib::ContentReader& reader,
               RequestMemory& memory);

void answer(const httplib::Request& request, httplib::Response& response, const Json& document);
void answer(const httplib::Request& request, httplib::Response& response, Document document);
void answer(const httplib::Request& request, httplib::Response& response, const PageFile& file);
void answer(const httplib::Request& request, httplib::Response& response, const Failure& failure);
void answer(const httplib::Request& request, httplib::Response& response,
            std::unique_ptr<ResponseStream> replies);

void answer_exception(const httplib::Request& request, httplib::Response& response,
                      const std::exception_ptr& thrown);
// Gives a body to the errors that httplib finds itself.
void answer_http_error(const httplib::Request& request, httplib::Response& response);

}  // namespace reprise::server
