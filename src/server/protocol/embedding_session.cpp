#include "server/protocol/embedding_session.h"

#include <format>
#include <optional>
#include <utility>

#include "server/fields/request_fields.h"
#include "server/http/errors.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

scheduler::Embeddings& embeddings_of(const Service& service) {
  if (service.embeddings != nullptr) return *service.embeddings;
  throw Unsupported("embeddings need a server started with --embeddings");
}

Quota& embedding_quota() {
  static Quota quota(kMostOpenEmbeddings,
                     std::format("{} requests for embeddings", kMostOpenEmbeddings));
  return quota;
}

}  // namespace

EmbeddingSession::EmbeddingSession(const RequestContext& call, const std::function<bool()>& hung_up)
    : vocabulary_(call.service.vocabulary),
      counts_(call.records.embedded),
      queue_(embeddings_of(call.service)),
      hung_up_(hung_up),
      scales_(parse_scales(call)),
      place_(embedding_quota(), call.key, 1) {}

void EmbeddingSession::refuse_if_far_too_long(std::string_view text) const {
  vocabulary_.refuse_if_far_past(embedder().longest_input(), text);
}

void EmbeddingSession::check(const Field& field, TokenView tokens) const {
  if (tokens.empty()) field.refuse("is empty");
  const Position longest = embedder().longest_input();
  if (length(tokens) <= longest) return;
  throw Error({.tokens = length(tokens), .context = longest},
              std::format("This model's maximum context length is {} tokens. However, an input has "
                          "{} tokens.",
                          longest, tokens.size()));
}

std::vector<float> EmbeddingSession::embed(const engine::EmbeddingInput& input) const {
  const Stopwatch watch;
  std::optional<std::vector<float>> numbers = queue_.embed(input, scales_, hung_up_);
  if (!numbers) throw Error::failed("the client hung up");
  ++counts_.inputs;
  counts_.tokens += length(input.tokens);
  counts_.microseconds += static_cast<std::int64_t>(watch.seconds() * 1e6);
  return std::move(*numbers);
}

}  // namespace reprise::server
