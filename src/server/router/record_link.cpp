#include "server/router/record_link.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <utility>

#include "server/http/listener.h"
#include "server/router/model_client.h"
#include "server/routes.h"

// These macros define the JSON of the messages. Both ends of the link are the same build, so the
// format may change freely. Each macro must be in the namespace of its type.
namespace reprise::scheduler {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TierUse, bytes, budget, bytes_written, faults)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Counts, batches, batched_sequences, idle_prefill_tokens, drafts,
                                   span_bytes_copied, blocks_dropped)

}  // namespace reprise::scheduler

namespace reprise::server {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PhaseSeconds, waiting, restoring, prefill, decode)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, requests, reused, reused_from_disk, reused_from_other,
                                   prefilled, prefilled_again, generated, drafted, accepted,
                                   seconds_saved, prompt_seconds, reply_seconds, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RequestReport, request_id, model, client, route, ending,
                                   prompt_tokens, first_token_seconds, cause, totals, cache)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ActiveLoad, running, waiting, prompt_tokens, prompt_tokens_done,
                                   seconds_left, prefill_speed, decode_speed, draft_gain)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessMetrics, taken_at, load, tiers, share_of_writes_left,
                                   counts, embedded_inputs, embedded_tokens, embedding_seconds)

namespace {

using RecordMessage = nlohmann::json;

constexpr const char* kRecordsPath = "/records";

std::string router_socket(const std::filesystem::path& model_socket) {
  return (model_socket.parent_path() / "router").string();
}

bool send_record(const std::string& socket, const RecordMessage& message) {
  const std::string text = message.dump(-1, ' ', false, RecordMessage::error_handler_t::replace);
  return !socket_request(socket, {}, kRecordsPath, text).empty();
}

void apply_record(const RecordMessage& message, ModelRecords& records) {
  const std::optional<Scope> scope = Key::from_hex(message.value("scope", ""));
  if (message.contains("report")) {
    records.request_log().add(scope.value(), message["report"].get<RequestReport>());
  } else if (message.contains("readings")) {
    records.update(message["readings"].get<ProcessMetrics>());
  } else if (message.contains("forget_text")) {
    records.request_log().forget_text(scope);
  }
}

}  // namespace

std::string to_message(const ProcessMetrics& process_metrics) {
  return RecordMessage(process_metrics).dump();
}

ProcessMetrics parse_process_metrics(const std::string& message) {
  return RecordMessage::parse(message).get<ProcessMetrics>();
}

RecordSender::RecordSender(const std::filesystem::path& model_socket)
    : socket_(router_socket(model_socket)) {}

bool RecordSender::add(Scope scope, const RequestReport& report) const {
  return send_record(socket_, {{"scope", scope.hex()}, {"report", report}});
}

bool RecordSender::forget_text(std::optional<Scope> scope) const {
  return send_record(socket_, {{"scope", scope ? scope->hex() : ""}, {"forget_text", true}});
}

bool RecordSender::update(const ProcessMetrics& process_metrics) const {
  return send_record(socket_, {{"readings", process_metrics}});
}

RecordReceiver::RecordReceiver(const std::filesystem::path& model_socket,
                               std::shared_ptr<ModelRecords> records)
    : socket_(router_socket(model_socket)),
      records_(std::move(records)),
      listener_(std::make_unique<Listener>(
          ServerOptions{.socket = socket_.path(), .serves_page = false})) {
  listener_->post(kRecordsPath, [this](const httplib::Request&, httplib::Response& response,
                                       const httplib::ContentReader& reader) {
    // This avoids read_body_text(), which refuses a body while clients' requests have used up the
    // budget for bodies.
    std::string text;
    reader([&](const char* data, std::size_t size) {
      text.append(data, size);
      return true;
    });
    apply_record(RecordMessage::parse(text), *records_);
    response.set_content("{}", kJsonType);
  });
  listener_->start([] {});
}

RecordReceiver::~RecordReceiver() {
  listener_.reset();
  records_->end_process();
}

}  // namespace reprise::server
