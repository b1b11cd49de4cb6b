// The glue between httplib and the routes: it reads a request's body, and turns a route's result or
// exception into a response. The server and the router both use it, on the connection's thread.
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
// With the value 1, a chat that sends no tools keeps its earlier ones. See prepare_chat().
inline constexpr const char* kKeepToolsHeader = "X-Reprise-Keep-Tools";
inline constexpr const char* kEventsType = "text/event-stream";
// The status of a request whose client has gone, as in nginx's logs.
inline constexpr int kClientHungUp = 499;

bool has_body(const httplib::Request& request);
// Returns the id under which the log names this request.
std::string id_of(const httplib::Response& response);
// Tells proxies to pass a stream on as it comes, without buffering.
void disable_proxy_buffering(httplib::Response& response);

// Reads the whole body, and charges it to `memory`. Throws kInvalid if it does not arrive whole,
// and kUnavailable if there is no memory for it.
std::string read_body_text(const httplib::Request& request, const httplib::ContentReader& reader,
                           RequestMemory& memory);

// Reads the body and parses it as JSON, whatever its Content-Type. Returns null if there is no
// body. Throws as read_body_text() and RequestMemory do, and kInvalid for text that is not JSON.
Body read_body(const httplib::Request& request, const httplib::ContentReader& reader,
               RequestMemory& memory);

// Each answer() fills in `response` from one kind of result. For a ResponseStream that does not
// stream, it blocks until the replies have ended. It also sees to it that the stream is closed.
void answer(const httplib::Request& request, httplib::Response& response, const Json& document);
void answer(const httplib::Request& request, httplib::Response& response, Document document);
void answer(const httplib::Request& request, httplib::Response& response, const PageFile& file);
void answer(const httplib::Request& request, httplib::Response& response, const Failure& failure);
void answer(const httplib::Request& request, httplib::Response& response,
            std::unique_ptr<ResponseStream> replies);

// httplib's handler for an exception that a route throws.
void answer_exception(const httplib::Request& request, httplib::Response& response,
                      const std::exception_ptr& thrown);
// httplib's handler for the errors that it finds itself, such as 404. It adds a JSON body.
void answer_http_error(const httplib::Request& request, httplib::Response& response);

}  // namespace reprise::server
