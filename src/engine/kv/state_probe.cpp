#include "engine/kv/state_probe.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "base/error.h"
#include "engine/context.h"
#include "engine/model/model.h"

namespace reprise::engine {
namespace {

constexpr SequenceId kProbed = 0;
constexpr Position kProbeTokens = 2;

// Whether the whole state has the known layout: a KV cache, which starts with its numbers of
// streams and cells, then the partial state, and then perhaps an indexer's cache. Other types of
// memory may assert when a range of a sequence is copied, so this is checked before the first copy.
bool is_kv_then_partial(const Blob& whole, const Blob& partial) {
  std::array<std::uint32_t, 2> counts{};
  if (whole.size() < kBlobHeader + sizeof counts || partial.size() <= kBlobHeader) return false;
  std::memcpy(counts.data(), &whole[kBlobHeader], sizeof counts);
  const ByteView body = ByteView(partial).subspan(kBlobHeader);
  return counts == std::array<std::uint32_t, 2>{1, kProbeTokens} &&
         !std::ranges::search(whole, body).empty();
}

// Makes StateLayout::stub. Loading an empty partial state drops a recurrent state, but leaves a
// sliding window unchanged. So a window's stub has one cell, at a position that no real range
// includes.
Blob make_stub(Context& context, StateCodec& raw, bool has_window) {
  constexpr Position kBeyondAnyContext = 1 << 30;
  raw.clear(kProbed);
  Blob empty = raw.save(kProbed, StatePart::kPartial);
  if (!has_window) return empty;
  context.run_probe_token(kProbed, kBeyondAnyContext);
  raw.load(kProbed, StatePart::kPartial, empty);
  return raw.save(kProbed, StatePart::kPartial);
}

// Bytes of a sequence's state.
struct Sizes {
  std::size_t whole = 0;    // with one token
  std::size_t partial = 0;  // with a full window; 0 for a plain KV cache, which has no such part
  std::size_t window = 0;   // what filling the window adds to both
  std::size_t cell = 0;     // what each token adds outside the window
};

// Measures the sizes by saving after one token and after two. Both tokens stay in the probed
// sequence.
Sizes run_probe_tokens(Context& context, StateCodec& raw, Position window) {
  raw.clear(kProbed);
  context.run_probe_token(kProbed, 0);
  Sizes sizes{.whole = raw.size(kProbed, StatePart::kWhole)};
  const std::size_t partial = raw.size(kProbed, StatePart::kPartial);
  context.run_probe_token(kProbed, 1);
  sizes.cell = raw.size(kProbed, StatePart::kWhole) - sizes.whole;
  // A plain KV cache ignores the request for a part, whatever window the model's header names.
  if (partial == sizes.whole) return sizes;
  const std::size_t window_cell = raw.size(kProbed, StatePart::kPartial) - partial;
  sizes.window = window_cell * std::max(0, window - 1);
  sizes.partial = partial + sizes.window;
  sizes.cell -= window_cell;
  return sizes;
}

// Saves the probed sequence as spans and a checkpoint, loads them, and compares the result with the
// original.
bool survives_round_trip(StateCodec& codec) {
  const Blob before = codec.save(kProbed, StatePart::kWhole);
  Blob checkpoint(codec.checkpoint_bytes(kProbed));
  if (codec.shape().has_checkpoints()) codec.save_checkpoint(kProbed, checkpoint);
  std::array<Blob, kProbeTokens> spans;
  for (Position at = 0; Blob& span : spans) {
    span.resize(codec.shape().span_bytes(1));
    codec.save_span(kProbed, at, at + 1, span);
    ++at;
  }
  codec.clear(kProbed);
  for (const Blob& span : spans) codec.load_span(kProbed, span, 0, kProbeTokens);
  if (codec.shape().has_checkpoints()) codec.load_checkpoint(kProbed, checkpoint, kProbeTokens);
  return codec.save(kProbed, StatePart::kWhole) == before;
}

// Throws an Error that says why, if spans cannot be used.
StateLayout probe_spans(const MemoryTraits& traits, Context& context, StateCodec& raw) {
  const Sizes sizes = run_probe_tokens(context, raw, traits.window);
  if (!is_kv_then_partial(raw.save(kProbed, StatePart::kWhole),
                          raw.save(kProbed, StatePart::kPartial))) {
    throw Error::failed("its memory layout is unknown");
  }
  StateLayout layout{.shape = {.token_bytes = sizes.cell, .checkpoint_bytes = sizes.partial},
                     .scratch = context.scratch(),
                     .traits = traits};
  if (layout.shape.has_checkpoints()) {
    layout.stub = make_stub(context, raw, traits.window > 0);
    run_probe_tokens(context, raw, traits.window);
  }
  StateCodec sampler(context.handle(), layout);
  layout.sample.resize(sampler.span_bytes(kProbed, 0, 1));
  sampler.save_span(kProbed, 0, 1, layout.sample);
  layout.shape.span_overhead = layout.sample.size() - sizes.cell;

  StateCodec codec(context.handle(), layout);
  if (!survives_round_trip(codec)) throw Error::failed("its state changes when saved and loaded");
  return layout;
}

// Measures a sequence that is saved whole. Its size grows with the number of cells. A compressed
// cache grows with the highest position instead, by one row for every 4 or 128 positions, so one
// token is also run at a far position.
StateLayout probe_whole(const MemoryTraits& traits, Context& context, StateCodec& raw) {
  constexpr Position kFar = 256;
  const Sizes sizes = run_probe_tokens(context, raw, traits.window);
  raw.clear(kProbed);
  context.run_probe_token(kProbed, kFar - 1);
  const std::size_t compressed =
      (raw.size(kProbed, StatePart::kWhole) - sizes.whole + kFar - 1) / kFar;
  return {.shape = {.checkpoint_bytes = sizes.whole + sizes.window - sizes.cell,
                    .checkpoint_token_bytes = sizes.cell + compressed},
          .traits = traits};
}

}  // namespace

StateLayout probe_layout(const Model& model, Context& context) {
  StateCodec raw(context.handle(), {});
  std::optional<StateLayout> layout;
  std::string reason;
  try {
    if (context.scratch()) layout = probe_spans(model.traits(), context, raw);
  } catch (const Error& error) {
    reason = error.what();
  }
  if (!layout) layout = probe_whole(model.traits(), context, raw);
  if (!reason.empty()) {
    spdlog::warn("keeping whole states for this model, which takes more memory: {}", reason);
  }
  llama_memory_clear(llama_get_memory(context.handle()), /*data=*/false);
  return *layout;
}

}  // namespace reprise::engine
