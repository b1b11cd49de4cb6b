#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/key.h"
#include "base/sampling.h"
#include "engine/model/vocabulary.h"
#include "server/options.h"

namespace reprise::chat {
class PromptBuilder;
}
namespace reprise::scheduler {
class Adapters;
class Embeddings;
class EngineClient;
}  // namespace reprise::scheduler
namespace reprise::storage {
class ResponseStore;
}

namespace reprise::server {

// The facts about the model that /props and /v1/models report.
struct ModelCard {
  std::string name;  // --alias, or the file's name
  std::vector<std::string> aliases;
  std::string path;
  std::uint64_t weight_bytes = 0;
  std::uint64_t parameters = 0;
  int trained_context = 0;
  int embedding_width = 0;
  int vocabulary_type = 0;
};

// The loaded model, the lower layers and the settings that the routes work with. The CLI builds it
// once the model has loaded. It owns nothing, so all that it points to must outlive the Server.
struct Service {
  const engine::Vocabulary& vocabulary;
  scheduler::Adapters& adapters;
  // The context's size in tokens.
  Position context = 0;
  // The next three are null for an encoder, which is a model that only embeds or ranks.
  const chat::PromptBuilder* chats = nullptr;
  scheduler::EngineClient* engine = nullptr;
  storage::ResponseStore* responses = nullptr;
  scheduler::Embeddings* embeddings = nullptr;  // null unless it serves embeddings or reranking
  ModelCard model;
  int parallel = 1;
  int batch = 2048;                   // -b, which also limits the code around an infill's cursor
  bool follows_editors = false;       // --cache-reuse: see EditorMemory
  std::filesystem::path slot_folder;  // --slot-save-path; if empty, slots cannot be saved
  Sampling sampling;                  // the default for each field that a request omits
  std::optional<int> max_tokens;      // the default, if a request omits it
  // Whether speculative decoding is on.
  bool drafts = false;
  bool cache_prompt = true;                     // the default, if a request omits it
  std::chrono::milliseconds heartbeat{10'000};  // the longest that a stream stays silent

  bool generates_text() const { return engine != nullptr; }
  // These three throw Unsupported unless generates_text().
  const chat::PromptBuilder& prompt_builder() const;
  scheduler::EngineClient& scheduler() const;
  storage::ResponseStore& stored_responses() const;
};

// The HTTP server of one model. It listens from its construction, so that clients can poll /health,
// and answers 503 until serve() hands it the loaded model.
//
// The `serve` command owns it. Each connection is handled on a thread of its own. An exception in a
// handler fails only that request.
class Server {
 public:
  // Binds and starts listening. Throws an Error if it cannot bind.
  explicit Server(const ServerOptions& options);
  // Stops listening and joins the handlers. Stop the scheduler first, or a handler may wait for its
  // reply indefinitely.
  ~Server();

  // Starts answering requests. Call it once.
  void serve(Service service);
  // In a model's process under a router, sends the final counters to the router, which continues
  // them in the model's next process. Call it once the scheduler has stopped. It blocks for a few
  // seconds at most, and a failure is only logged. Without a router it does nothing.
  void send_final_metrics();
  // Drops all remembered prompt text, such as the excerpts in the reports of past requests. Any
  // thread may call it.
  void forget_text();
  // The cache scopes of the API keys, or of the owner if there are no keys. Scopes derived from a
  // `cache_salt` are not included.
  std::vector<Scope> scopes() const;
  int port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reprise::server
