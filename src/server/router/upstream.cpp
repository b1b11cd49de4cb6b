#include "server/router/upstream.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <chrono>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "server/http/exchange.h"

namespace reprise::server {
namespace {

constexpr std::chrono::milliseconds kHangUpPoll{50};
constexpr const char* kModelEnded = "the model's process ended; send the request again";

httplib::Client client_of(const std::string& socket, std::chrono::seconds patience) {
  httplib::Client client(socket, /*port=*/1);
  client.set_address_family(AF_UNIX);
  client.set_path_encode(false);
  client.set_read_timeout(patience);
  client.set_write_timeout(patience);
  client.set_payload_max_length(std::numeric_limits<std::size_t>::max());
  return client;
}

// What has arrived of an answer.
struct Arrival {
  int status = 0;
  std::string type;
  std::string bytes;  // that have not been taken
  bool has_ended = false;
  bool is_whole = false;
};

// httplib waits for an answer in one call. So that has a thread of its own, and the client's thread
// can watch the client.
class Transfer {
 public:
  Transfer(const std::string& socket, httplib::Request request)
      : client_(client_of(socket, std::chrono::days(7))),
        thread_([this, own = std::move(request)]() mutable { run(own); }) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // Stopping does nothing to a client that has yet to connect.
  ~Transfer() {
    std::unique_lock lock(mutex_);
    while (!arrival_.has_ended) {
      lock.unlock();
      client_.stop();
      lock.lock();
      changed_.wait_for(lock, std::chrono::milliseconds(1), [this] { return arrival_.has_ended; });
    }
  }

  // Waits a little for more bytes or for the end, and adds them to `taken`.
  void take(Arrival& taken) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kHangUpPoll,
                      [this] { return !arrival_.bytes.empty() || arrival_.has_ended; });
    std::string bytes = std::move(taken.bytes.append(std::exchange(arrival_.bytes, {})));
    taken = arrival_;
    taken.bytes = std::move(bytes);
  }

 private:
  template <typename Change>
  bool update(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
    return true;
  }

  void run(httplib::Request& request) {
    request.response_handler = [this](const httplib::Response& head) {
      return update([&] {
        arrival_.status = head.status;
        arrival_.type = head.get_header_value("Content-Type");
      });
    };
    request.content_receiver = [this](const char* data, std::size_t size, auto, auto) {
      return update([&] { arrival_.bytes.append(data, size); });
    };
    bool is_whole = false;
    try {
      httplib::Response unused;
      httplib::Error error{};
      is_whole = client_.send(request, unused, error);
    } catch (const std::exception& error) {
      spdlog::warn("passing a request on failed: {}", error.what());
    }
    update([&] {
      arrival_.has_ended = true;
      arrival_.is_whole = is_whole;
    });
  }

  httplib::Client client_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Arrival arrival_;
  std::jthread thread_;  // last, so that it ends first
};

std::string lost_stream_event(const std::string& path) {
  const Failure failure{.status = httplib::ServiceUnavailable_503, .message = kModelEnded};
  if (path.starts_with("/v1/messages")) return to_named_event(to_anthropic_json(failure));
  if (!path.ends_with("/responses")) return to_event(failure);
  return to_named_event({{"type", "error"}, {"code", "server_error"}, {"message", kModelEnded}});
}

// Only whole events are passed on, so that an error can follow any of them.
void pass_events_on(const httplib::Request& request, Transfer& transfer, Arrival arrival,
                    httplib::DataSink& sink) {
  for (; !request.is_connection_closed(); transfer.take(arrival)) {
    const std::size_t end = arrival.bytes.rfind("\n\n");
    std::string events = arrival.bytes.substr(0, end == std::string::npos ? 0 : end + 2);
    arrival.bytes.erase(0, events.size());
    if (arrival.has_ended && !arrival.is_whole) events += lost_stream_event(request.path);
    const bool is_heard = events.empty() || sink.write(events.data(), events.size());
    if (!is_heard || arrival.has_ended) break;
  }
  sink.done();
}

}  // namespace

std::string ask_model(const std::string& socket, const ServerOptions& options, const char* path,
                      const std::string& body) {
  httplib::Client client = client_of(socket, std::chrono::seconds(5));
  if (!options.keys.empty()) client.set_bearer_token_auth(options.keys.front());
  const httplib::Result result =
      body.empty() ? client.Get(path) : client.Post(path, body, kJsonType);
  return result && result->status == httplib::OK_200 ? result->body : "";
}

void forward(const std::string& socket, const httplib::Request& request, std::string body,
             httplib::Response& response, std::shared_ptr<void> hold) {
  httplib::Request onward;
  onward.method = request.method == "HEAD" ? "GET" : request.method;
  onward.path = request.target;
  onward.body = std::move(body);
  onward.headers = {{kIdHeader, id_of(response)}, {"Content-Type", kJsonType}};
  for (const char* name : {"Authorization", "X-Api-Key"}) {
    if (request.has_header(name)) onward.set_header(name, request.get_header_value(name));
  }
  const auto transfer = std::make_shared<Transfer>(socket, std::move(onward));
  Arrival arrival;
  for (; !arrival.has_ended && arrival.type != kEventsType; transfer->take(arrival)) {
    if (!request.is_connection_closed()) continue;
    response.status = kClientHungUp;
    return;
  }
  if (arrival.type == kEventsType) {
    keep_from_buffers(response);
    response.set_chunked_content_provider(kEventsType, [&request, hold = std::move(hold), transfer,
                                                        arrival](auto, httplib::DataSink& sink) {
      pass_events_on(request, *transfer, arrival, sink);
      return true;
    });
    return;
  }
  if (!arrival.is_whole) throw Error(Error::Kind::kUnavailable, kModelEnded);
  response.status = arrival.status;
  if (arrival.status == httplib::ServiceUnavailable_503) response.set_header("Retry-After", "1");
  answer(request, response, Document{.type = arrival.type, .bytes = std::move(arrival.bytes)});
}

}  // namespace reprise::server
