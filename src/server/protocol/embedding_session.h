#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "scheduler/embeddings.h"
#include "server/request_context.h"

namespace reprise::server {

// One HTTP request's access to the embedder, to embed or to rank. It holds a place in the quota of
// such requests while it lives. The route's handler owns it, and uses it on the connection's
// thread.
class EmbeddingSession {
 public:
  static constexpr std::size_t kMostInputs = 2048;  // the same limit as OpenAI's

  // `call` and `hung_up` must outlive it. Throws Unsupported if embeddings are not served, and
  // kUnavailable if too many such requests are open.
  EmbeddingSession(const RequestContext& call, const std::function<bool()>& hung_up);

  const engine::Embedder& embedder() const { return queue_.embedder(); }

  // These throw for an input that the embedder cannot take. The first is a cheap check before
  // tokenising, and the second the exact check afterwards.
  void refuse_if_far_too_long(std::string_view text) const;
  void check(const Field& field, TokenView tokens) const;

  // Blocks until the input has had its turn and is embedded. Throws if the client hangs up.
  std::vector<float> embed(const engine::EmbeddingInput& input) const;

 private:
  const engine::Vocabulary& vocabulary_;
  EmbeddingCounts& counts_;
  scheduler::Embeddings& queue_;
  const std::function<bool()>& hung_up_;
  scheduler::Scales scales_;
  Quota::Share place_;
};

}  // namespace reprise::server
