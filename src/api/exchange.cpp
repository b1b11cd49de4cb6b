#include "api/exchange.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <format>
#include <string>

#include "api/errors.h"
#include "base/error.h"

namespace reprise::api {
namespace {

constexpr const char* kJsonType = "application/json; charset=utf-8";
constexpr int kClientHungUp = 499;

void fail(const httplib::Request& request, httplib::Response& response, const Failure& failure) {
  response.status = failure.status;
  const bool anthropic = request.path.starts_with("/v1/messages");
  response.set_content(to_text(anthropic ? to_anthropic_json(failure) : to_json(failure)),
                       kJsonType);
  // Clients poll while the model loads.
  const bool routine = failure.status == 503 && request.method == "GET";
  spdlog::log(routine ? spdlog::level::debug : spdlog::level::warn, "{} {}: {}",
              quoted_for_log(request.path), failure.status, quoted_for_log(failure.message));
}

// The status has been sent, so an error is the last event.
void stream(const httplib::Request& request, Relay& relay, httplib::DataSink& sink) {
  const Client client{
      .hung_up = request.is_connection_closed,
      .send = [&](const std::string& events) { return sink.write(events.data(), events.size()); }};
  try {
    relay.stream(client);
  } catch (const std::exception& error) {
    client.send(relay.error_events(to_failure(error)));
    spdlog::warn("{}: {}", request.path, error.what());
  }
  sink.done();
}

}  // namespace

Json read_body(const httplib::Request& request, const httplib::ContentReader& reader) {
  std::string text;
  const bool whole = !request.is_multipart_form_data() && reader([&](const char* data, auto size) {
    text.append(data, size);
    return true;
  });
  if (!whole) throw Error::invalid("body", "must be JSON, sent whole");
  Json body = parse_json(text, "body");
  if (!body.is_object()) throw Error::invalid("body", "must be a JSON object");
  return body;
}

void answer(const httplib::Request& request, httplib::Response& response, const Json& document) {
  response.set_content(to_text(document), kJsonType);
  spdlog::debug("{}: answered", request.path);
}

void answer(const httplib::Request& request, httplib::Response& response,
            std::unique_ptr<Relay> relay) {
  if (relay->streams()) {
    response.set_header("Cache-Control", "no-cache");
    response.set_header("X-Accel-Buffering", "no");
    const std::shared_ptr owned(std::move(relay));
    response.set_chunked_content_provider(
        "text/event-stream",
        [&request, owned](auto, httplib::DataSink& sink) {
          stream(request, *owned, sink);
          return true;
        },
        // Runs even if the client hangs up before the stream begins.
        [path = request.path, owned](bool) { spdlog::info("{}: {}", path, owned->summary()); });
    return;
  }
  if (auto document = relay->collect({.hung_up = request.is_connection_closed})) {
    response.set_content(std::move(*document), kJsonType);
  } else {
    response.status = kClientHungUp;
  }
  spdlog::info("{}: {}", request.path, relay->summary());
}

void answer_exception(const httplib::Request& request, httplib::Response& response,
                      const std::exception_ptr& thrown) {
  if (response.status == httplib::PayloadTooLarge_413) return;  // answer_http_error says it better
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    fail(request, response, to_failure(error));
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
  fail(request, response, failure);
}

}  // namespace reprise::api
