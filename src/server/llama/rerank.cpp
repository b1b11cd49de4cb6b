// /v1/rerank, in Jina's form and, where the body has `texts`, in that of Text Embeddings Inference.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>
#include <vector>

#include "server/http/request_limits.h"
#include "server/protocol/embedding_session.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

struct Ranked {
  std::size_t index;
  float score;
};

const std::string& document_text(const Field& document) {
  return document.json().is_object() ? document["text"].text() : document.text();
}

}  // namespace

Json rerank(const RequestContext& call, const std::function<bool()>& hung_up) {
  if (call.service.embeddings == nullptr || !call.service.embeddings->embedder().ranks()) {
    throw Unsupported("reranking needs a model that ranks, and a server started with --reranking");
  }
  const EmbeddingSession session(call, hung_up);
  const Field body = call.body();
  const bool is_tei = static_cast<bool>(body["texts"]);
  const std::string query = body["query"].text();
  const Field documents = body[is_tei ? "texts" : "documents"];
  if (documents.items().empty()) documents.refuse("must be a list of texts");
  require_at_most(documents, documents.items().size(), EmbeddingSession::kMostInputs, "documents");
  const std::size_t most = body["top_n"] ? body["top_n"].integer(0) : documents.items().size();
  const bool returns_text = body[is_tei ? "return_text" : "return_documents"].flag_or(false);

  session.refuse_if_far_too_long(query);
  std::vector<engine::EmbeddingInput> inputs;
  std::size_t tokens = 0;
  for (const Field& document : documents.items()) {
    session.refuse_if_far_too_long(document_text(document));
    inputs.push_back(session.embedder().ranking_input(query, document_text(document)));
    session.check(document, inputs.back().tokens);
    tokens += inputs.back().tokens.size();
    call.memory->add_compiled(sizeof(Token) * inputs.back().tokens.size(), "documents");
  }
  std::vector<Ranked> ranked;
  ranked.reserve(inputs.size());
  for (const engine::EmbeddingInput& input : inputs) {
    ranked.push_back({ranked.size(), session.embed(input).front()});
  }
  std::ranges::stable_sort(ranked, std::greater(), &Ranked::score);
  ranked.resize(std::min(ranked.size(), most));

  Json results = Json::array();
  for (const auto& [index, score] : ranked) {
    Json& result =
        results.emplace_back(Json{{"index", index}, {is_tei ? "score" : "relevance_score", score}});
    if (!returns_text) continue;
    (is_tei ? result : result["document"])["text"] = document_text(documents.items()[index]);
  }
  if (is_tei) return results;
  return {{"model", body["model"].text_or(call.service.model.name)},
          {"object", "list"},
          {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}},
          {"results", std::move(results)}};
}

}  // namespace reprise::server
