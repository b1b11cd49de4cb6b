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

// What /props and /v1/models say of the model.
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

// What the routes work with. All that it refers to must outlive the server's run.
struct Service {
  const engine::Vocabulary& vocabulary;
  scheduler::Adapters& adapters;
  Position context = 0;
  const chat::PromptBuilder* chats = nullptr;   // null for a model that only embeds or ranks,
  scheduler::EngineClient* engine = nullptr;    // as is this
  storage::ResponseStore* responses = nullptr;  // and this
  scheduler::Embeddings* embeddings = nullptr;  // null unless they are served
  ModelCard model;
  int parallel = 1;
  int batch = 2048;                   // -b, which bounds the code around an infill's cursor
  bool follows_editors = false;       // --cache-reuse: see EditorMemory
  std::filesystem::path slot_folder;  // empty refuses to save and restore slots
  Sampling sampling;                  // defaults for the fields that a request leaves out
  std::optional<int> max_tokens;      // likewise
  bool drafts = false;
  bool cache_prompt = true;                     // likewise
  std::chrono::milliseconds heartbeat{10'000};  // the longest that a stream stays silent

  bool generates_text() const { return engine != nullptr; }
  // These throw Unsupported if it does not.
  const chat::PromptBuilder& prompt_builder() const;
  scheduler::EngineClient& scheduler() const;
  storage::ResponseStore& stored_responses() const;
};

// The HTTP server. It answers 503 from construction until serve(), while the model loads.
class Server {
 public:
  // Binds and starts listening. Throws an Error if it cannot bind.
  explicit Server(const ServerOptions& options);
  // Stops listening and waits for the handlers. Stop the scheduler first, so that they return.
  ~Server();

  void serve(Service service);
  // In a model's process under a router, sends the final counters to the router, which continues
  // them in the model's next process. Call it once the scheduler has stopped. It blocks for a few
  // seconds at most, and a failure is only logged. Without a router it does nothing.
  void send_final_metrics();
  // Drops the excerpts of prompts in its log of requests.
  void forget_text();
  // Of its callers that send no salt.
  std::vector<Scope> scopes() const;
  int port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reprise::server
