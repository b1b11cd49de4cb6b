#pragma once

#include <map>
#include <memory>
#include <string>

#include "cli/bench/chats.h"
#include "cli/bench/own_server.h"
#include "cli/bench/reply_timer.h"
#include "cli/bench/server_facts.h"

namespace reprise::cli::bench {

// A server that is measured. For one thread.
//
// On Reprise, each chat has a `cache_salt` of its own, so erasing it can touch nothing else.
// Destruction erases them all, and says on stderr if it cannot. Other servers have no way to erase
// one conversation.
class MeasuredServer {
 public:
  // Both throw as ask_facts() does.
  MeasuredServer(ApiClient api, ModelChoice choice);
  explicit MeasuredServer(std::unique_ptr<OwnServer> server);
  MeasuredServer(const MeasuredServer&) = delete;
  MeasuredServer& operator=(const MeasuredServer&) = delete;
  ~MeasuredServer();

  // Has the model loaded, and learns the facts that need that. Throws as ask() does.
  void warm_up(const BenchChat& chat);
  // Throws an Error if the server fails, or a stop signal comes.
  RequestTiming ask(const BenchChat& chat, int reply_tokens);
  // Only if is_own().
  void restart();

  const ServerFacts& facts() const { return facts_; }
  const std::string& address() const { return api_.address(); }
  bool is_own() const { return own_ != nullptr; }
  // Whether it may go on to prefill the next turn after a reply.
  bool may_prefill_when_idle() const { return facts_.program == kReprise && !is_own(); }

 private:
  Json body_for(const BenchChat& chat, int reply_tokens) const;
  // Why the chat is not erased, or empty.
  std::string erase(const std::string& id) const;

  std::unique_ptr<OwnServer> own_;
  ApiClient api_;
  ModelChoice choice_;
  ServerFacts facts_;
  bool accepts_ignore_eos_ = true;
  // The chats that Reprise has been sent, by id. Each has its first request if that was answered.
  std::map<std::string, std::optional<BenchChat>> chats_to_erase_;
};

}  // namespace reprise::cli::bench
