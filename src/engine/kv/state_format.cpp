#include "engine/kv/state_format.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <format>
#include <string_view>

#include "base/error.h"
#include "engine/model/model.h"
#include "engine/model/weights.h"

namespace reprise::engine {
namespace {

constexpr std::string_view kVersion = REPRISE_LLAMA_VERSION;

// The hash of conda-forge's libllama 9222 for Linux on x86-64.
constexpr Key kBuild9222{0x13abe991bce3913d, 0xf881387491a42f33};

// The architectures for which llama.cpp kComparedVersion continues from build 9222's state as from
// its own. With a tiny model and f32 KV, log-probabilities were within 1e-4 of a cold prefill's.
// Some architectures fail that test, such as minimax-m2 and olmoe. Any other version of llama.cpp
// ignores the list, until the comparison has been repeated and kComparedVersion changed.
constexpr std::string_view kComparedVersion = "0.6.0";
constexpr auto kSameAsBuild9222 = std::to_array<std::string_view>(
    {"arcee",          "arctic",      "baichuan",  "bailingmoe", "bailingmoe2",
     "bloom",          "chatglm",     "codeshell", "command-r",  "dbrx",
     "deci",           "deepseek",    "deepseek2", "dots1",      "ernie4_5",
     "ernie4_5-moe",   "exaone",      "exaone4",   "falcon",     "falcon-h1",
     "gemma",          "gemma2",      "gemma3",    "gemma4",     "glm4",
     "glm4moe",        "gpt-oss",     "gpt2",      "gptneox",    "granite",
     "granitehybrid",  "granitemoe",  "grok",      "grovemoe",   "hunyuan-dense",
     "hunyuan-moe",    "hunyuan_vl",  "internlm2", "jais",       "jais2",
     "jamba",          "kimi-linear", "lfm2",      "lfm2moe",    "llama",
     "maincoder",      "mamba",       "mamba2",    "mimo2",      "minicpm",
     "minicpm3",       "mistral4",    "mpt",       "nemotron",   "nemotron_h",
     "nemotron_h_moe", "olmo",        "openelm",   "orion",      "paddleocr",
     "pangu-embedded", "phi2",        "phi3",      "phimoe",     "plamo",
     "plamo2",         "qwen",        "qwen2",     "qwen2moe",   "qwen2vl",
     "qwen3",          "qwen35",      "qwen35moe", "qwen3moe",   "qwen3vl",
     "qwen3vlmoe",     "refact",      "rwkv6",     "seed_oss",   "smallthinker",
     "smollm3",        "stablelm",    "starcoder", "starcoder2", "xverse"});

// Offsets and sizes in a saved KV cache, in bytes. After the blob's header come the numbers of
// streams and of cells, the cells, two flags, two rotations, and then each layer's rows. A cell is
// a position, a count of sequences and a sequence id. Under M-RoPE, an x, a y and a token come
// before the id.
//
// Build 9222 lacks the rotations and the token. Only newer architectures use the token.
constexpr std::size_t kFirstCell = 16;
constexpr std::size_t kCell = 12;
constexpr std::size_t kAxes = 8;
constexpr std::size_t kFlags = 8;
constexpr std::size_t kRotations = 8;
constexpr llama_token kNoToken = LLAMA_TOKEN_NULL;

ByteView part(ByteView blob, std::size_t from, std::size_t size) {
  if (from + size > blob.size()) throw Error::failed("a saved state is too short");
  return blob.subspan(from, size);
}

void append(Blob& blob, ByteView bytes) {
  blob.insert(blob.end(), bytes.begin(), bytes.end());
}

// Upgrades the KV cache with which `old` starts, and copies the rest. The rotations are taken from
// `sample`, a cache of one cell that this build saved.
Blob upgrade_cache(ByteView old, ByteView sample, const MemoryTraits& traits) {
  constexpr std::size_t kSequence = sizeof(llama_seq_id);
  const std::size_t cell = kCell + (traits.has_axes ? kAxes : 0);
  const ByteView token = std::as_bytes(std::span(&kNoToken, traits.has_axes ? 1 : 0));
  const ByteView cells = part(old, kFirstCell, cell_count(old) * cell);
  Blob blob;
  blob.reserve(old.size() + cells.size() + (2 * kRotations));
  append(blob, old.first(kFirstCell));
  for (std::size_t at = 0; at < cells.size(); at += cell) {
    append(blob, cells.subspan(at, cell - kSequence));
    append(blob, token);
    append(blob, cells.subspan(at + cell - kSequence, kSequence));
  }
  append(blob, part(old, kFirstCell + cells.size(), kFlags));
  append(blob, part(sample, kFirstCell + cell + token.size() + kFlags, kRotations));
  append(blob, old.subspan(kFirstCell + cells.size() + kFlags));
  return blob;
}

// A saved recurrent state starts with its number of cells, 8 bytes for each cell, a flag and its
// number of layers. Build 9222 counted an MTP layer too, though it saved nothing for that layer.
// The right count is taken from `empty`, a state without cells that this build saved.
std::optional<Blob> upgrade_recurrent(ByteView old, ByteView empty) {
  constexpr std::size_t kLayersAt = kBlobHeader + 16;
  const ByteView layers = part(empty, kLayersAt - 8, sizeof(std::uint32_t));
  if (std::ranges::equal(part(old, kLayersAt, layers.size()), layers)) return std::nullopt;
  Blob blob(old.begin(), old.end());
  std::ranges::copy(layers, blob.begin() + kLayersAt);
  return blob;
}

}  // namespace

std::size_t cell_count(ByteView blob) {
  std::uint32_t count = 0;
  std::memcpy(&count, part(blob, kFirstCell - sizeof count, sizeof count).data(), sizeof count);
  return count;
}

Key engine_key() {
  return hash(std::format("llama.cpp {} state {}", kVersion, LLAMA_STATE_SEQ_VERSION));
}

Key engine_key_for(const Model& model) {
  const bool is_same = kVersion == kComparedVersion &&
                       std::ranges::count(kSameAsBuild9222, architecture(model.handle())) > 0;
  return is_same ? kBuild9222 : engine_key();
}

// A span ends with the stub, its placeholder for a partial state. The old stub is replaced by this
// build's.
std::optional<Blob> upgrade_span(const StateLayout& layout, ByteView span, Position tokens) {
  const std::size_t bytes = layout.shape.span_bytes(tokens);
  if (span.size() >= bytes) return std::nullopt;
  Blob upgraded = upgrade_cache(span, layout.sample, layout.traits);
  const ByteView stub = ByteView(layout.stub).subspan(std::min(layout.stub.size(), kBlobHeader));
  const std::size_t stubs_growth = layout.traits.window > 0 && !stub.empty() ? kRotations : 0;
  if (upgraded.size() + stubs_growth != bytes) throw Error::failed("a span has the wrong size");
  upgraded.resize(bytes - stub.size());
  append(upgraded, stub);
  return upgraded;
}

std::optional<Blob> upgrade_checkpoint(const StateLayout& layout, ByteView checkpoint) {
  if (layout.stub.empty()) return std::nullopt;
  if (layout.traits.window == 0) return upgrade_recurrent(checkpoint, layout.stub);
  if (cell_count(layout.stub) != 1 || layout.traits.has_axes) return std::nullopt;
  // For a sliding window, the stub is a cache of one cell in this build's layout. A checkpoint has
  // that layout if the bytes after its cells are the same: the flags, the rotations, and the first
  // layer's type and row size.
  const auto description = [](ByteView blob) {
    return part(blob, kFirstCell + (cell_count(blob) * kCell), kFlags + kRotations + 12);
  };
  if (std::ranges::equal(description(checkpoint), description(layout.stub))) return std::nullopt;
  return upgrade_cache(checkpoint, layout.stub, layout.traits);
}

}  // namespace reprise::engine
