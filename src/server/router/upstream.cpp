#include "server/router/upstream.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <utility>

#include "base/error.h"
#include "server/http/auth_http.h"
#include "server/http/client_label.h"
#include "server/http/exchange.h"
#include "server/metrics/log_line.h"
#include "server/router/upstream_transfer.h"

namespace reprise::server {
namespace {

// A successful response of this size is relayed in pieces, instead of being held whole.
constexpr std::size_t kLargeAnswerBytes = 256 << 10;

httplib::Request onward_request(const httplib::Request& request, std::string body,
                                const httplib::Response& response, const ModelPool::Lease* lease) {
  httplib::Request onward;
  onward.method = request.method == "HEAD" ? "GET" : request.method;
  onward.path = request.target;
  onward.body = std::move(body);
  onward.headers = {{kIdHeader, id_of(response)}, {"Content-Type", kJsonType}};
  onward.set_header(kScopeHeader, caller_of(response).scope.hex());
  // Encode the label, because httplib percent-decodes headers at each hop.
  onward.set_header(kClientHeader, httplib::encode_uri_component(client_label(request)));
  if (lease != nullptr) onward.set_header(RouterWait::kHeader, lease->waited().text());
  for (const char* name : {"Authorization", "X-Api-Key", kKeepToolsHeader}) {
    if (request.has_header(name)) onward.set_header(name, request.get_header_value(name));
  }
  return onward;
}

// Waits until the response has ended, or turns out to be a stream or large. Returns nothing if the
// client hangs up.
std::optional<PartialAnswer> await_answer(const httplib::Request& request,
                                          UpstreamTransfer& transfer) {
  PartialAnswer arrival;
  while (!arrival.has_ended && arrival.type != kEventsType &&
         (arrival.status != httplib::OK_200 || arrival.bytes.size() < kLargeAnswerBytes)) {
    if (request.is_connection_closed()) return std::nullopt;
    transfer.take(arrival);
  }
  return arrival;
}

void require_whole(const PartialAnswer& arrival) {
  if (arrival.problem != nullptr) throw Error(Error::Kind::kUnavailable, arrival.problem);
}

bool send_bytes(httplib::DataSink& sink, const std::string& bytes) {
  return bytes.empty() || sink.write(bytes.data(), bytes.size());
}

// Relays a stream. Only whole events are sent, so that an error event can follow at any point.
void pass_events_on(const httplib::Request& request, UpstreamTransfer& transfer,
                    PartialAnswer arrival, httplib::DataSink& sink) {
  for (; !request.is_connection_closed(); transfer.take(arrival)) {
    const std::size_t end = arrival.bytes.rfind("\n\n");
    std::string events = arrival.bytes.substr(0, end == std::string::npos ? 0 : end + 2);
    arrival.bytes.erase(0, events.size());
    if (arrival.has_ended && arrival.problem != nullptr) {
      const Failure lost{.status = httplib::ServiceUnavailable_503, .message = arrival.problem};
      events += failure_event(request.path, refusal_for(request.path, lost));
    }
    if (!send_bytes(sink, events) || arrival.has_ended) break;
  }
}

// Relays a large body, and returns whether the client received all of it.
bool pass_document_on(const httplib::Request& request, UpstreamTransfer& transfer,
                      PartialAnswer arrival, httplib::DataSink& sink) {
  for (; !request.is_connection_closed(); transfer.take(arrival)) {
    if (!send_bytes(sink, std::exchange(arrival.bytes, {}))) return false;
    if (arrival.has_ended) return arrival.problem == nullptr;
  }
  return false;
}

void stream_when_loaded(WaitingRequest& waiting, const httplib::Request& request,
                        const httplib::Response& response, httplib::DataSink& sink) {
  if (!send_bytes(sink, waiting.stream.heartbeat())) return;
  while (!waiting.lease->wait(waiting.heartbeat, request.is_connection_closed)) {
    if (request.is_connection_closed() || !send_bytes(sink, waiting.stream.heartbeat())) {
      log_given_up(*waiting.lease, request, response);
      return;
    }
  }
  httplib::Request onward =
      onward_request(request, std::move(waiting.body), response, waiting.lease.get());
  onward.set_header(OpenedStream::kHeader, waiting.stream.opened().text());
  const std::string socket = waiting.lease->socket();
  UpstreamTransfer transfer(socket, std::move(onward), std::move(waiting.lease));
  const std::optional<PartialAnswer> arrival = await_answer(request, transfer);
  waiting.memory.reset();
  if (!arrival) return;
  if (arrival->type == kEventsType) {
    pass_events_on(request, transfer, *arrival, sink);
    return;
  }
  require_whole(*arrival);
  send_bytes(sink, waiting.stream.failure_events(Json::parse(arrival->bytes)));
}

}  // namespace

void forward(const std::string& socket, const httplib::Request& request, std::string body,
             httplib::Response& response, std::shared_ptr<ModelPool::Lease> lease) {
  httplib::Request onward = onward_request(request, std::move(body), response, lease.get());
  const auto transfer =
      std::make_shared<UpstreamTransfer>(socket, std::move(onward), std::move(lease));
  std::optional<PartialAnswer> arrival = await_answer(request, *transfer);
  if (!arrival) {
    response.status = kClientHungUp;
    return;
  }
  const bool streams = arrival->type == kEventsType;
  if (!streams) require_whole(*arrival);
  response.status = arrival->status;
  if (arrival->status == httplib::ServiceUnavailable_503) response.set_header("Retry-After", "1");
  if (!streams && arrival->has_ended) {
    answer(request, response, Document{.type = arrival->type, .bytes = std::move(arrival->bytes)});
    return;
  }
  disable_proxy_buffering(response);
  response.set_chunked_content_provider(
      arrival->type,
      [&request, transfer, streams, start = *arrival](auto, httplib::DataSink& sink) {
        if (streams) {
          pass_events_on(request, *transfer, start, sink);
        } else if (!pass_document_on(request, *transfer, start, sink)) {
          return false;  // closes the connection, so the client sees the cut
        }
        sink.done();
        return true;
      });
}

std::string fetch_answer(const std::string& socket, const httplib::Request& request,
                         const httplib::Response& response) {
  UpstreamTransfer transfer(socket, onward_request(request, "", response, nullptr), nullptr);
  PartialAnswer arrival;
  while (!arrival.has_ended && !request.is_connection_closed()) transfer.take(arrival);
  const bool is_whole = arrival.has_ended && arrival.problem == nullptr;
  return is_whole && arrival.status == httplib::OK_200 ? std::move(arrival.bytes) : "";
}

void log_given_up(const ModelPool::Lease& lease, const httplib::Request& request,
                  const httplib::Response& response) {
  spdlog::info("request {} to {} was cut short in the router: {}", id_of(response),
               quoted_for_log(request.path), wait_for_log(account_for(lease.waited(), 0, {})));
}

void forward_when_loaded(WaitingRequest waiting, const httplib::Request& request,
                         httplib::Response& response) {
  disable_proxy_buffering(response);
  const auto held = std::make_shared<WaitingRequest>(std::move(waiting));
  response.set_chunked_content_provider(kEventsType, [&request, &response, held](
                                                         auto, httplib::DataSink& sink) {
    try {
      stream_when_loaded(*held, request, response, sink);
    } catch (const std::exception& error) {
      send_bytes(sink, held->stream.failure_events(refusal_for(request.path, to_failure(error))));
      spdlog::warn("request {} to {} failed: {}", id_of(response), request.path, error.what());
    }
    sink.done();
    return true;
  });
}

}  // namespace reprise::server
