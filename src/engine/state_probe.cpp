#include "engine/state_probe.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "engine/context.h"
#include "engine/library.h"
#include "engine/model.h"

namespace reprise::engine {
namespace {

constexpr SequenceId kProbed = 0;
constexpr Position kProbeTokens = 2;
constexpr std::size_t kBlobHeader = 8;  // a magic number and the sequence's id

void read_token(Context& context, Position at) {
  const std::array<Token, 1> token{at % 2};
  const std::array runs{Run{kProbed, at, token, true}};
  if (context.decode(runs) != Decoded::kDone) {
    throw Error::failed("the model cannot decode: " + take_library_error());
  }
}

// A KV cache's blob opens with its stream and cell counts, and a partial state follows it. Other
// memory types may assert on a ranged seq_cp, so this is checked before the first one.
bool is_kv_then_partial(const Blob& whole, const Blob& partial) {
  std::array<std::uint32_t, 2> counts{};
  if (whole.size() < kBlobHeader + sizeof counts || partial.size() > whole.size()) return false;
  std::memcpy(counts.data(), &whole[kBlobHeader], sizeof counts);
  const ByteView body = ByteView(partial).subspan(kBlobHeader);
  return counts == std::array<std::uint32_t, 2>{1, kProbeTokens} &&
         std::ranges::equal(body, ByteView(whole).last(body.size()));
}

// Loading an empty partial state drops a recurrent state, but leaves a window as it is. So a
// window's stub has one cell, at a position that no real range includes.
Blob make_stub(Context& context, StateCodec& raw, bool has_window) {
  constexpr Position kBeyondAnyContext = 1 << 30;
  raw.clear(kProbed);
  Blob empty = raw.save(kProbed, Part::kPartial);
  if (!has_window) return empty;
  read_token(context, kBeyondAnyContext);
  raw.load(kProbed, Part::kPartial, empty);
  return raw.save(kProbed, Part::kPartial);
}

void read_probe_tokens(Context& context, StateCodec& raw) {
  raw.clear(kProbed);
  for (Position at = 0; at < kProbeTokens; ++at) read_token(context, at);
}

// Takes the probed sequence apart and puts it together again.
bool survives_round_trip(StateCodec& codec) {
  const Blob before = codec.save(kProbed, Part::kWhole);
  Blob checkpoint(codec.checkpoint_bytes(kProbed, kProbeTokens));
  if (codec.shape().has_checkpoints()) codec.save_checkpoint(kProbed, kProbeTokens, checkpoint);
  std::array<Blob, kProbeTokens> spans;
  for (Position at = 0; Blob& span : spans) {
    span.resize(codec.shape().span_bytes(1));
    codec.save_span(kProbed, at, at + 1, span);
    ++at;
  }
  codec.clear(kProbed);
  for (const Blob& span : spans) codec.load_span(kProbed, span, 0, kProbeTokens);
  if (codec.shape().has_checkpoints()) codec.load_checkpoint(kProbed, checkpoint, kProbeTokens);
  return codec.save(kProbed, Part::kWhole) == before;
}

// Throws the reason why spans cannot be used.
StateLayout probe_spans(const Model& model, Context& context, StateCodec& raw, SequenceId scratch) {
  StateLayout layout{.shape = {.token_bytes = 1}, .scratch = scratch};
  {
    const Blob whole = raw.save(kProbed, Part::kWhole);
    const Blob partial = raw.save(kProbed, Part::kPartial);
    if (!is_kv_then_partial(whole, partial)) throw Error::failed("its memory layout is unknown");
    // A plain KV cache ignores the request for a part, whatever window the model's header names.
    if (partial.size() < whole.size()) layout.shape.checkpoint_bytes = partial.size();
  }
  if (layout.shape.has_checkpoints()) {
    const int window = llama_model_n_swa(model.handle());
    layout.window = window > 1 ? window - 1 : window;  // the next token is part of its own window
    layout.stub = make_stub(context, raw, window > 0);
    read_probe_tokens(context, raw);
  }

  StateCodec sizer(context.handle(), layout);
  const std::size_t one = sizer.span_bytes(kProbed, 0, 1);
  layout.shape.token_bytes = sizer.span_bytes(kProbed, 0, 2) - one;
  layout.shape.span_overhead = one - layout.shape.token_bytes;
  if (layout.window > 0) {
    const std::size_t cell = layout.shape.checkpoint_bytes - sizer.checkpoint_bytes(kProbed, 1);
    layout.shape.checkpoint_bytes += cell * std::max(0, layout.window - kProbeTokens);
  }

  StateCodec codec(context.handle(), layout);
  if (!survives_round_trip(codec)) throw Error::failed("its state changes when saved and loaded");
  return layout;
}

}  // namespace

StateLayout probe_layout(const Model& model, Context& context, std::optional<SequenceId> scratch) {
  StateCodec raw(context.handle(), {});
  read_probe_tokens(context, raw);
  StateLayout layout{.shape = {.checkpoint_bytes = raw.checkpoint_bytes(kProbed, kProbeTokens)}};
  try {
    if (scratch) layout = probe_spans(model, context, raw, *scratch);
  } catch (const Error& error) {
    spdlog::warn("keeping whole states for this model, which takes more memory: {}", error.what());
  }
  llama_memory_clear(llama_get_memory(context.handle()), /*data=*/false);
  return layout;
}

}  // namespace reprise::engine
