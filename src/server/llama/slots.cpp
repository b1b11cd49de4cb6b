// llama-server's /slots. A slot is a numbered conversation, which a client can list, save to a
// file, restore or erase. Each cache scope sees only its own.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/error.h"
#include "base/os/system.h"
#include "base/stopwatch.h"
#include "chat/prompt/prompt_builder.h"
#include "scheduler/engine_client.h"
#include "server/fields/request_fields.h"
#include "server/routes.h"
#include "storage/response_store.h"

namespace reprise::server {
namespace {

// Returns -1 if `text` is not a number.
int slot_in_path(std::string_view text) {
  int slot = -1;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, slot).ptr == end ? slot : -1;
}

// Accepts only a plain file name that is valid on every system, and so cannot lead out of the
// folder.
std::filesystem::path parse_file_name(const Field& field) {
  const std::string& name = field.text();
  const auto is_reserved = [](unsigned char c) {
    return c < ' ' || std::string_view("/\\:*?\"<>|\x7F").find(c) != std::string_view::npos;
  };
  if (name.empty() || name.size() > 255 || name.front() == '.' || name.back() == '.' ||
      name.front() == ' ' || name.back() == ' ' || std::ranges::any_of(name, is_reserved)) {
    field.refuse(R"(must be a plain file name, without /\:*?"<>| or a dot or space at either end)");
  }
  std::filesystem::path file = std::u8string(name.begin(), name.end());
  if (kIsWindows && absolute(file).string().starts_with(R"(\\.\)")) {
    field.refuse("must not be the name of a device, such as NUL");
  }
  return file;
}

// Each scope but the common one saves into a subfolder of its own, so that no caller can replace
// another's file or learn its name. The subfolder's name starts with a dot, which no file name may.
std::filesystem::path folder_of(const RequestContext& call) {
  const std::filesystem::path& folder = call.service.slot_folder;
  return call.has_common_scope ? folder : folder / ('.' + call.scope.hex());
}

}  // namespace

Json slots(const RequestContext& call) {
  const Service& service = call.service;
  Json all = Json::array();
  if (!service.generates_text()) return all;
  for (int slot = 0; slot < service.scheduler().parallel(); ++slot) {
    all.push_back(Json{{"id", slot},
                       {"n_ctx", service.context},
                       {"speculative", service.drafts},
                       {"is_processing", false},
                       {"n_past", 0}});
  }
  const scheduler::Status status = service.scheduler().status();
  for (const scheduler::SlotState& slot : status.slots) {
    if (slot.scope != call.scope) continue;
    all[slot.number].update(slot.is_busy ? Json{{"is_processing", true}}
                                         : Json{{"n_past", slot.tokens}});
  }
  for (const Activity& activity : call.records.active.all()) {
    if (activity.scope != call.scope || !activity.slot) continue;
    const Position done = estimate_progress(activity, status).done;
    all[*activity.slot].update({{"is_processing", true},
                                {"n_past", done + activity.usage.generated},
                                {"n_prompt_tokens", activity.prompt_tokens},
                                {"n_prompt_tokens_cache", activity.usage.reused},
                                {"n_prompt_tokens_processed", done - activity.usage.reused},
                                {"request", to_json(activity, status)}});
  }
  return all;
}

Json slot_action(const RequestContext& call, std::string_view id, std::string_view action) {
  const Service& service = call.service;
  const int slot = slot_in_path(id);
  const Owner caller{call.scope, call.tenant()};
  if (action == "erase") {
    if (!call.records.forget_text(call.scope))
      throw Error::failed("nothing is erased, as the router does not answer; try again");
    service.stored_responses().erase(call.scope, service.scheduler().conversation(slot, caller));
    const scheduler::Erased erased = service.scheduler().erase_slot(slot, caller);
    service.prompt_builder().forget(call.scope, erased.conversation);
    return {{"id_slot", slot}, {"n_erased", erased.tokens}};
  }
  const bool saves = action == "save";
  if (!saves && action != "restore")
    throw Error::invalid("action", "must be save, restore or erase");
  if (service.slot_folder.empty())
    throw Error::invalid("action", "needs a server started with --slot-save-path");

  const Field name = call.body()["filename"];
  const std::filesystem::path file = folder_of(call) / parse_file_name(name);
  if (saves && !call.has_common_scope) std::filesystem::create_directory(file.parent_path());
  const Stopwatch watch;
  const scheduler::SlotTransfer moved =
      saves ? service.scheduler().save_slot(slot, file, caller)
            : service.scheduler().restore_slot(slot, file, caller, parse_scales(call));
  return {{"id_slot", slot},
          {"filename", name.text()},
          {saves ? "n_saved" : "n_restored", moved.tokens},
          {saves ? "n_written" : "n_read", moved.bytes},
          {"timings", {{saves ? "save_ms" : "restore_ms", watch.seconds() * 1000}}}};
}

}  // namespace reprise::server
