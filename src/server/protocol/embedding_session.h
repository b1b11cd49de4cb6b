#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "scheduler/embeddings.h"
#include "server/request_context.h"

namespace reprise::server {

// One request's use of the embedder, to embed or to rank.
class EmbeddingSession {
 public:
  static constexpr std::size_t kMostInputs = 2048;  // as OpenAI's

  // Both must outlive it. Throws if embeddings are not served, or too many requests wait.
  EmbeddingSession(const RequestContext& call, const std::function<bool()>& hung_up);

  const engine::Embedder& embedder() const { return queue_.embedder(); }

  // These throw for an input that the embedder cannot take: before it is tokenised, and after.
  void refuse_if_far_too_long(std::string_view text) const;
  void check(const Field& field, TokenView tokens) const;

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
