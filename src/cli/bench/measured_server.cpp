#include "cli/bench/measured_server.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/http_client.h"

namespace reprise::cli::bench {
namespace {

constexpr const char* kChatPath = "/v1/chat/completions";
constexpr std::chrono::milliseconds kPollInterval{50};

std::string salt_of(const std::string& id) {
  return "bench-" + id;
}

// Waits until slot 0 has no running request, and returns false on a timeout. After a client hangs
// up, the slot refers to its chat only once the engine's current batch has ended.
bool wait_until_slot_is_idle(const ApiClient& api, const std::string& query) {
  constexpr double kLongestBatch = 120;
  for (const Stopwatch watch; watch.seconds() < kLongestBatch;) {
    const Json slots = api.get("/slots?" + query).body;
    if (!slots.is_array() || slots.empty() || !slots[0].value("is_processing", false)) return true;
    std::this_thread::sleep_for(kPollInterval);
  }
  return false;
}

// Waits until /cache/state shows no cached tokens for the chat, and returns false on a timeout. The
// server's snapshots of its trees may be a second old. The disk's may be the one that the previous
// call started, so each round asks twice and trusts only the second answer.
bool wait_until_cache_is_empty(const ApiClient& api, const std::string& query) {
  constexpr double kOldestTrees = 1.2;
  for (const Stopwatch watch; watch.seconds() < kOldestTrees;) {
    api.get("/cache/state?" + query);
    std::this_thread::sleep_for(kPollInterval);
    const Json state = api.get("/cache/state?" + query).body;
    if (list_at(state, "/trees/memory").empty() && list_at(state, "/trees/disk").empty())
      return true;
  }
  return false;
}

}  // namespace

MeasuredServer::MeasuredServer(ApiClient api, ModelChoice choice)
    : api_(std::move(api)), choice_(std::move(choice)), facts_(ask_facts(api_, choice_)) {}

MeasuredServer::MeasuredServer(OwnServer& server)
    : own_(&server),
      api_(own_->api()),
      choice_{.name = own_->model()},
      facts_(ask_facts(api_, choice_)) {}

void MeasuredServer::erase_chats() {
  // The benchmark's own server keeps nothing beyond its scratch folder, unless it has a bucket.
  if (chats_to_erase_.empty() || (is_own() && !own_->has_bucket())) return;
  std::fprintf(stderr, "reprise: erasing the benchmark's chats from %s\n", address().c_str());
  // After Ctrl-C, a request that had only just been sent may not have reached its slot yet.
  if (wait_for_stop_signal({})) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  for (const auto& chat : chats_to_erase_) {
    std::string failure;
    try {
      failure = erase(chat.first);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (failure.empty()) continue;
    std::fprintf(stderr,
                 "reprise: %s keeps the benchmark's chats until it evicts them, as erasing failed: "
                 "%s\n",
                 address().c_str(), failure.c_str());
    return;
  }
}

// The temperature is 1, because greedy decoding often falls into a loop, which n-gram lookup would
// draft and so inflate the speed. On Reprise the chat uses slot 0, through which it is erased
// later.
Json MeasuredServer::body_for(const BenchChat& chat, int reply_tokens) const {
  Json body{{"model", facts_.model.name},
            {"messages", chat.messages},
            {"max_tokens", reply_tokens},
            {"temperature", 1},
            {"top_p", 0.95},
            {"seed", chat.steps() + 1}};
  if (accepts_ignore_eos_) body["ignore_eos"] = true;
  if (facts_.program == kReprise) body.update({{"cache_salt", salt_of(chat.id)}, {"id_slot", 0}});
  return body;
}

void MeasuredServer::warm_up(const BenchChat& chat) {
  constexpr int kWarmUpTokens = 4;
  ask(chat, kWarmUpTokens);
  choice_.name = facts_.model.name;
  facts_ = ask_facts(api_, choice_);
  // Erasing waits until a new cache has hashed the model's weights. Doing it now keeps that hashing
  // from slowing the first measured requests.
  if (chats_to_erase_.contains(chat.id) && erase(chat.id).empty()) chats_to_erase_.erase(chat.id);
}

RequestTiming MeasuredServer::ask(const BenchChat& chat, int reply_tokens) {
  if (facts_.program == kReprise) chats_to_erase_.try_emplace(chat.id);
  for (;;) {
    Json body = body_for(chat, reply_tokens);
    body.update({{"stream", true}, {"stream_options", {{"include_usage", true}}}});
    ReplyTimer timer;
    const ApiAnswer answer =
        api_.stream(kChatPath, body, std::bind_front(&ReplyTimer::take, &timer));
    if (wait_for_stop_signal({})) throw Error::failed("stopped");
    const std::string failure = answer.failure.empty() ? timer.failure() : answer.failure;
    if (failure.empty()) {
      if (chats_to_erase_.contains(chat.id) && !chats_to_erase_[chat.id])
        chats_to_erase_[chat.id] = chat;
      return timer.finish();
    }
    // A strict server refuses ignore_eos, which is not in OpenAI's API. Try once more without it.
    const bool is_refused = answer.status == 400 || answer.status == 422;
    if (!is_refused || !std::exchange(accepts_ignore_eos_, false)) {
      throw Error::failed(fmt::format("{} at {} failed: {}", facts_.program, address(), failure));
    }
  }
}

void MeasuredServer::restart() {
  own_->restart();
  api_ = own_->api();
}

std::string MeasuredServer::erase(const std::string& id) const {
  constexpr int kMostErases = 3;
  const std::string query =
      "cache_salt=" + salt_of(id) + "&model=" + escape_value(facts_.model.name);
  if (!wait_until_slot_is_idle(api_, query)) return "its request still runs";
  const std::optional<BenchChat>& first = chats_to_erase_.at(id);
  for (int erases = 1;; ++erases) {
    const ApiAnswer erased = api_.post("/slots/0?action=erase&" + query, Json::object());
    if (!erased.failure.empty() || wait_until_cache_is_empty(api_, query)) return erased.failure;
    if (!first || erases == kMostErases) return "a part of one stays in the cache";
    // Something is left. After a restart or a swap of models, the slot is empty, or the server
    // takes the chat's earlier branches for other conversations. All branches start with the chat's
    // first prompt, so send that again to make the slot refer to it, and erase once more.
    const ApiAnswer named = api_.post(kChatPath, body_for(*first, 0));
    if (!named.failure.empty()) return named.failure;
  }
}

}  // namespace reprise::cli::bench
