#include "engine/embedding/embedder.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "engine/model/adapters.h"
#include "engine/model/library.h"
#include "engine/model/model.h"
#include "engine/model/model_file.h"
#include "engine/model/weights.h"
#include "engine/parameters.h"

namespace reprise::engine {
namespace {

// A context of this size is kept between inputs. A longer input gets a temporary one, whose
// creation is quick compared with its prefill. Both are made on demand, so --fit counts neither.
constexpr Position kKeptContext = 2048;
// An encoder's context is smaller, since all of it is one batch and so takes more memory.
constexpr Position kKeptEncoderContext = 512;

// In the order of Pooling.
constexpr std::array kPoolings{LLAMA_POOLING_TYPE_NONE, LLAMA_POOLING_TYPE_MEAN,
                               LLAMA_POOLING_TYPE_CLS, LLAMA_POOLING_TYPE_LAST,
                               LLAMA_POOLING_TYPE_RANK};

std::optional<std::string> setting(const Model& model, const std::string& name) {
  return model.metadata(architecture(model.handle()) + '.' + name);
}

Pooling own_pooling(const Model& model) {
  const std::string named = setting(model, "pooling_type").value_or("0");
  for (std::size_t i = 0; i < kPoolings.size(); ++i) {
    if (named == std::to_string(kPoolings.at(i))) return static_cast<Pooling>(i);
  }
  throw Error::invalid("--pooling", "is needed, as the model's own is unknown");
}

}  // namespace

Embedder::Embedder(const Model& model, EngineOptions options, Position context)
    : model_(model),
      options_(std::move(options)),
      pooling_(options_.pooling ? *options_.pooling : own_pooling(model)),
      is_encoder_(ModelFile(model.options().path).is_encoder()),
      kept_context_(is_encoder_ ? kKeptEncoderContext : kKeptContext),
      // An encoder's tokens attend to later ones, so its input must fit one micro-batch.
      longest_input_(is_encoder_
                         ? std::min({context, options_.micro_batch, model.facts().trained_context})
                         : context),
      width_(ranks() ? llama_model_n_cls_out(model.handle())
                     : llama_model_n_embd_out(model.handle())),
      context_(nullptr, llama_free) {
  if (ranks() && !ModelFile(model.options().path).has_tensor("cls.")) {
    throw Error::invalid("--reranking", "this model has no head to rank with");
  }
}

Position Embedder::read(const EmbeddingInput& input, Position from, std::span<const float> scales,
                        std::vector<float>& out) {
  take_library_error();
  const Position size = length(input.tokens);
  if (from == 0) begin(size, scales);
  const Position to = std::min(size, from + options_.micro_batch);
  Tokens tokens(input.tokens.begin() + from, input.tokens.begin() + to);
  llama_batch batch = llama_batch_get_one(tokens.data(), length(tokens));
  std::vector<float> rows;
  if (input.second_segment > 0) {
    rows = (segmented_ ? *segmented_ : segmented_.emplace(model_)).of(input);
    batch.token = nullptr;
    batch.embd = rows.data();
  }
  if (model_.changed_file() != nullptr || llama_decode(context_.get(), batch) != 0 ||
      model_.changed_file() != nullptr) {
    context_.reset();
    throw Error::failed("the model failed to embed: " + take_library_error());
  }
  collect(from, to, out);
  if (to == size && options_.context > kept_context_) context_.reset();
  return to;
}

void Embedder::begin(Position input_length, std::span<const float> scales) {
  const Position size = std::max(input_length, std::min(kept_context_, longest_input_));
  if (!context_ || size != options_.context) {
    context_.reset();
    options_.context = size;
    if (is_encoder_) options_.micro_batch = size;
    llama_context_params params = context_params(options_, /*sequences=*/1);
    params.embeddings = true;
    params.pooling_type = kPoolings.at(static_cast<std::size_t>(pooling_));
    context_.reset(llama_init_from_model(model_.handle(), params));
    if (!context_) throw Error::failed("no context for embeddings: " + take_library_error());
  }
  llama_memory_clear(llama_get_memory(context_.get()), /*data=*/false);
  apply_adapters(model_, context_.get(), scales);
}

// Adds the last micro-batch's result to `out`. libllama pools each micro-batch separately, so this
// combines those results.
void Embedder::collect(Position from, Position to, std::vector<float>& out) const {
  const float* rows =
      pools() ? llama_get_embeddings_seq(context_.get(), 0) : llama_get_embeddings(context_.get());
  if (rows == nullptr) throw Error::failed("this model gives no embeddings");
  if (!pools()) {
    out.insert(out.end(), rows, rows + (width_ * (to - from)));
  } else if (from == 0 || pooling_ == Pooling::kLast || ranks()) {
    out.assign(rows, rows + width_);
  } else if (pooling_ == Pooling::kMean) {
    const float share = static_cast<float>(to - from) / static_cast<float>(to);
    for (std::size_t i = 0; i < width_; ++i) out[i] += share * (rows[i] - out[i]);
  }
}

}  // namespace reprise::engine
