#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/bench/chat_generator.h"
#include "cli/bench/own_server.h"
#include "cli/bench/reply_timer.h"
#include "cli/bench/server_facts.h"

namespace reprise::cli::bench {

// One of the servers that `reprise bench` measures. It sends chats to the server and times the
// replies. The bench command owns it, and only that thread may call it.
//
// On a Reprise server, each chat is sent with a `cache_salt` of its own, which keeps its cached
// state apart from all other conversations. erase_chats() can therefore remove the chats without
// touching anything else. Other servers have no way to erase one conversation.
class MeasuredServer {
 public:
  // Both ask the server about itself, and throw as ask_facts() does. `server` must outlive this.
  MeasuredServer(ApiClient api, ModelChoice choice);
  explicit MeasuredServer(OwnServer& server);
  MeasuredServer(const MeasuredServer&) = delete;
  MeasuredServer& operator=(const MeasuredServer&) = delete;

  // Sends `chat`, which makes the server load its model, and then asks again for the facts that
  // only a loaded model has. Throws as ask() does.
  void warm_up(const BenchChat& chat);
  // Sends `chat`, and times the streamed reply. Throws an Error if the server fails, or if a stop
  // signal arrives.
  RequestTiming ask(const BenchChat& chat, int reply_tokens);
  // Stops the server and starts it again. Call it only if is_own().
  void restart();
  // Erases the chats that were sent from the server's cache, so that they do not displace the
  // user's conversations. Call it at the end of a run, also after an error or a stop signal. It
  // does not throw: a failure is reported on stderr.
  void erase_chats();

  const ServerFacts& facts() const { return facts_; }
  const std::string& address() const { return api_.address(); }
  // Whether the benchmark started this server.
  bool is_own() const { return own_ != nullptr; }
  // Whether the server may use the CPU after a reply, to prefill the prompt that it predicts for
  // the next turn. The benchmark's own server is started with that turned off.
  bool may_prefill_when_idle() const { return facts_.program == kReprise && !is_own(); }

 private:
  Json body_for(const BenchChat& chat, int reply_tokens) const;
  // Erases one chat from the server's cache. Returns the reason if that fails, or else empty.
  std::string erase(const std::string& id) const;

  OwnServer* own_ = nullptr;  // null for a server that was already running
  ApiClient api_;
  ModelChoice choice_;
  ServerFacts facts_;
  bool accepts_ignore_eos_ = true;  // until the server refuses that field
  // The chats that have been sent to Reprise, by id. The value is the first request of that chat
  // which was answered, if any was. erase() may have to send it again.
  std::map<std::string, std::optional<BenchChat>> chats_to_erase_;
};

}  // namespace reprise::cli::bench
