#include "server/http/exchange.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <ctime>
#include <format>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

const std::string kStartTime = std::to_string(std::time(nullptr));

// The web page's Content-Security-Policy. The page may load only its own files and call only this
// server, whatever a prompt that it displays contains.
constexpr const char* kPagePolicy =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

// Sends the replies as server-sent events. Status 200 has already gone out, so an error is sent as
// the last event.
void stream(const httplib::Request& request, const std::string& id, ResponseStream& replies,
            httplib::DataSink& sink) {
  const ClientConnection client{
      .hung_up = request.is_connection_closed,
      .send = [&](const std::string& events) { return sink.write(events.data(), events.size()); }};
  try {
    replies.stream(client);
  } catch (const std::exception& error) {
    client.send(replies.error_events(to_failure(error)));
    spdlog::warn("request {} to {} failed: {}", id, request.path, error.what());
  }
  sink.done();
}

// Empties a JSON value from the leaves up, without allocating. nlohmann's destructor first moves
// all values to a list of its own, which doubles their memory, and ends the process if that
// allocation fails.
void clear_recursively(Json& value) {
  if (!value.is_structured()) return;
  for (Json& item : value) clear_recursively(item);
  value.clear();
}

}  // namespace

bool has_body(const httplib::Request& request) {
  return request.has_header("Transfer-Encoding") ||
         request.get_header_value_u64("Content-Length") > 0;
}

std::string id_of(const httplib::Response& response) {
  return response.get_header_value(kIdHeader);
}

std::string read_body_text(const httplib::Request& request, const httplib::ContentReader& reader,
                           RequestMemory& memory) {
  if (!has_body(request)) return "";
  if (request.is_multipart_form_data()) throw Error::invalid("body", "must be JSON");
  std::string text;
  const bool is_whole = reader([&](const char* data, std::size_t size) {
    memory.add_body(size);
    text.append(data, size);
    return true;
  });
  if (!is_whole && request.has_header("Content-Encoding")) {
    throw Error::invalid("body", "is not whole, or not in its Content-Encoding");
  }
  if (!is_whole) throw BodyTimeout();
  return text;
}

Body read_body(const httplib::Request& request, const httplib::ContentReader& reader,
               RequestMemory& memory) {
  if (!has_body(request)) return nullptr;  // `curl -X POST` sends none, and some routes need none
  const std::string text = read_body_text(request, reader, memory);
  memory.claim_for_body();
  Body body(new Json(parse_json(text, "body")), [](Json* document) {
    clear_recursively(*document);
    delete document;
  });
  memory.add_values(*body);
  return body;
}

void answer(const httplib::Request& request, httplib::Response& response, const Json& document) {
  answer(request, response, Document{.type = kJsonType, .bytes = to_text(document)});
}

void answer(const httplib::Request& request, httplib::Response& response, Document document) {
  response.set_header("Cache-Control", "no-store");
  if (document.type == kMetricsType) response.set_header("Process-Start-Time-Unix", kStartTime);
  response.set_content(std::move(document.bytes), document.type);
  spdlog::debug("request {} to {} was answered", id_of(response), quoted_for_log(request.path));
}

void answer(const httplib::Request& request, httplib::Response& response, const PageFile& file) {
  response.set_header("Content-Security-Policy", kPagePolicy);
  answer(request, response,
         Document{.type = std::string(file.type), .bytes = std::string(file.bytes)});
}

void disable_proxy_buffering(httplib::Response& response) {
  response.set_header("Cache-Control", "no-cache");
  response.set_header("X-Accel-Buffering", "no");
}

// httplib calls `close` once the response has been written or the client has hung up, even if it
// never called the content provider. The paths that set no provider close the replies themselves.
void answer(const httplib::Request& request, httplib::Response& response,
            std::unique_ptr<ResponseStream> replies) {
  const std::shared_ptr owned(std::move(replies));
  const auto close = [owned](bool /*was_sent*/) { owned->close(); };
  if (owned->streams()) {
    disable_proxy_buffering(response);
    const auto send_events = [&request, owned, id = id_of(response)](auto,
                                                                     httplib::DataSink& sink) {
      stream(request, id, *owned, sink);
      return true;
    };
    response.set_chunked_content_provider(kEventsType, send_events, close);
    return;
  }

  std::optional<std::string> document;
  try {
    document = owned->collect({.hung_up = request.is_connection_closed});
  } catch (...) {
    owned->close();
    throw;
  }
  if (!document) {
    owned->close();
    response.status = kClientHungUp;
    return;
  }
  const std::size_t size = document->size();
  auto send_text = [text = std::move(*document)](auto offset, auto count, httplib::DataSink& sink) {
    return sink.write(text.data() + offset, count);
  };
  response.set_content_provider(size, kJsonType, std::move(send_text), close);
}

void answer(const httplib::Request& request, httplib::Response& response, const Failure& failure) {
  response.status = failure.status;
  if (failure.status == 503) response.set_header("Retry-After", "1");
  const bool anthropic = request.path.starts_with("/v1/messages");
  response.set_content(to_text(anthropic ? to_anthropic_json(failure) : to_json(failure)),
                       kJsonType);
  // Clients poll while the model loads, so a 503 to a GET is not worth a warning.
  const bool routine = failure.status == 503 && request.method == "GET";
  spdlog::log(routine ? spdlog::level::debug : spdlog::level::warn,
              "request {} to {} got status {}: {}", id_of(response), quoted_for_log(request.path),
              failure.status, quoted_for_log(failure.message));
}

void answer_exception(const httplib::Request& request, httplib::Response& response,
                      const std::exception_ptr& thrown) {
  if (response.status == httplib::PayloadTooLarge_413) return;  // answer_http_error() explains it
  try {
    std::rethrow_exception(thrown);
  } catch (const StreamedError& error) {
    response.status = httplib::OK_200;
    answer(request, response, Document{.type = kEventsType, .bytes = error.events});
    spdlog::warn("request {} to {} was refused: {}", id_of(response), request.path, error.what());
  } catch (const std::exception& error) {
    answer(request, response, to_failure(error));
  }
}

void answer_http_error(const httplib::Request& request, httplib::Response& response) {
  if (!response.body.empty() || response.status == kClientHungUp) return;
  Failure failure{.status = response.status, .message = httplib::status_message(response.status)};
  if (response.status == httplib::NotFound_404) {
    failure.message = std::format("there is no route {} {}", request.method, request.path);
  } else if (response.status == httplib::PayloadTooLarge_413) {
    failure.message = std::format("body: is over {} MiB, or not sent to a route that takes one",
                                  kMostBodyBytes >> 20U);
    failure.field = "body";
  }
  answer(request, response, failure);
}

}  // namespace reprise::server
