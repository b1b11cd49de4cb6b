#include "engine/vision/projector.h"

#include <llama.h>
#include <mtmd-helper.h>
#include <mtmd.h>
#include <spdlog/spdlog.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <string>

#include "base/error.h"
#include "base/image.h"
#include "base/os/files.h"
#include "base/os/memory_claim.h"
#include "base/stopwatch.h"
#include "engine/kv/state_format.h"
#include "engine/model/library.h"
#include "engine/model/weight_params.h"
#include "engine/parameters.h"
#include "engine/vision/decode_image.h"
#include "engine/vision/image_checks.h"

namespace reprise::engine {
namespace {

constexpr Position kMostImageCells = 16'384;
constexpr std::size_t kMostBytesPerPixel = 16;  // the most that a decoder holds at once

void route_mtmd_log() {
  ggml_log_callback log = nullptr;
  void* user = nullptr;
  llama_log_get(&log, &user);
  mtmd_helper_log_set(log, user);
}

// The GPU that runs the projector, or null for the CPU. By default it is the model's first GPU, so
// that it follows --device.
ggml_backend_dev_t projector_gpu(const llama_model* model, const ProjectorOptions& options) {
  if (!options.offloads) return nullptr;
  if (!options.device.empty()) return find_gpu(options.device, "--mmproj-device");
  if (llama_model_n_devices(model) == 0) return nullptr;
  ggml_backend_dev_t first = llama_model_get_device(model, 0);
  const bool stands_for_all = ggml_backend_dev_type(first) == GGML_BACKEND_DEVICE_TYPE_META;
  return stands_for_all ? ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) : first;
}

mtmd_context_params projector_params(const llama_model* model, const ProjectorOptions& options,
                                     const EngineOptions& engine) {
  route_mtmd_log();
  mtmd_context_params params = mtmd_context_params_default();
  params.device = projector_gpu(model, options);
  params.use_gpu = params.device != nullptr;
  params.print_timings = false;
  params.n_threads = engine.batch_threads;
  params.flash_attn_type = context_params(engine, 1).flash_attn_type;
  params.image_min_tokens = options.least_tokens.value_or(-1);
  params.image_max_tokens = options.most_tokens.value_or(-1);
  return params;
}

// With non-causal attention, an image must be prefilled in one micro-batch. For such a model, this
// lowers the limit on an image's tokens so that images are scaled down to fit.
ProjectorOptions within_micro_batch(const llama_model* model, ProjectorOptions options,
                                    const EngineOptions& engine) {
  const mtmd_memory_usage usage = mtmd_get_memory_usage(options.path.string().c_str(),
                                                        projector_params(model, options, engine));
  const int most = engine.micro_batch;
  if (!usage.use_non_causal || usage.image_max_tokens <= most) return options;
  spdlog::info("images are scaled to at most {} tokens, one batch; a larger -ub allows up to {}",
               most, usage.image_max_tokens);
  options.most_tokens = most;
  if (options.least_tokens > most) options.least_tokens = most;
  return options;
}

std::shared_ptr<mtmd_context> load(const llama_model* model, const ProjectorOptions& options,
                                   const EngineOptions& engine) {
  const mtmd_context_params params = projector_params(model, options, engine);
  take_library_error();
  const std::string path = options.path.string();
  std::shared_ptr<mtmd_context> context(mtmd_init_from_file(path.c_str(), model, params),
                                        mtmd_free);
  if (context && mtmd_support_vision(context.get())) return context;
  const std::string reason = context ? "it takes no images" : take_library_error();
  throw Error::failed(
      std::format("cannot load the projector {}: {}; --no-mmproj goes without", path, reason));
}

// Hashes the projector's file and its limits. llama.cpp's version is included, because libmtmd's
// resizing may change with it.
Key identify(const ProjectorOptions& options) {
  Key sum = engine_key();
  for_each_chunk(options.path, kMiB,
                 [&](std::string_view chunk) { sum = combine(sum, hash(chunk)); });
  return combine(sum, hash(std::format("{} {}", options.least_tokens.value_or(-1),
                                       options.most_tokens.value_or(-1))));
}

mtmd::bitmap decode_bitmap(std::string_view file) {
  const RgbImage image = decode_image(file);
  return {image.width, image.height, image.pixels.data()};
}

Key hash_bitmap(const mtmd::bitmap& bitmap) {
  return combine({bitmap.nx(), bitmap.ny()},
                 hash(std::as_bytes(std::span(bitmap.data(), bitmap.n_bytes()))));
}

const mtmd_input_chunk* chunk_at(const Pixels& pixels, std::size_t index) {
  return mtmd_input_chunks_get(pixels.chunks.get(), index);
}

bool is_text(const mtmd_input_chunk* chunk) {
  return mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT;
}

Position cells_of(const mtmd_input_chunk* chunk) {
  return static_cast<Position>(mtmd_input_chunk_get_n_tokens(chunk));
}

Tokens tokens_at(const Pixels& pixels, std::size_t index) {
  const mtmd_input_chunk* chunk = chunk_at(pixels, index);
  if (!is_text(chunk)) {
    return image_tokens(combine(pixels.content, {0, index}), cells_of(chunk),
                        mtmd_input_chunk_get_n_pos(chunk));
  }
  std::size_t count = 0;
  const llama_token* text = mtmd_input_chunk_get_tokens_text(chunk, &count);
  return {text, text + count};
}

const mtmd_input_chunk* find_chunk(const Pixels& pixels, TokenView image) {
  for (std::size_t index = 0; index < mtmd_input_chunks_size(pixels.chunks.get()); ++index) {
    if (std::ranges::equal(tokens_at(pixels, index), image)) return chunk_at(pixels, index);
  }
  throw Error::failed("an image's tokens are not those of its file");
}

}  // namespace

std::map<ggml_backend_device*, std::size_t> projector_bytes(const llama_model* model,
                                                            const ProjectorOptions& options,
                                                            const EngineOptions& engine) {
  return mtmd_get_memory_usage(options.path.string().c_str(),
                               projector_params(model, options, engine))
      .backend_mem_usage;
}

Projector::Projector(const llama_model* model, const ProjectorOptions& options,
                     const EngineOptions& engine)
    : options_(within_micro_batch(model, options, engine)),
      context_(load(model, options_, engine)),
      identity_(identify(options_)),
      row_width_(llama_model_n_embd_inp(model)),
      micro_batch_(engine.micro_batch) {}

Pixels Projector::prepare(std::string_view file) const {
  const std::int64_t pixel_count = check_image(file);
  std::unique_lock large_image_lock(large_decoder_, std::defer_lock);
  if (pixel_count > kUsualImagePixels) large_image_lock.lock();
  decoders_.acquire();
  const auto release_permit = [](std::counting_semaphore<>* decoders) { decoders->release(); };
  const std::unique_ptr<std::counting_semaphore<>, decltype(release_permit)> decoder_permit(
      &decoders_);
  MemoryClaim claim;
  claim.grow(kMostBytesPerPixel * pixel_count);

  const mtmd::bitmap bitmap = decode_bitmap(file);
  Pixels pixels{.chunks = {mtmd_input_chunks_init(), mtmd_input_chunks_free},
                .content = combine(identity_, hash_bitmap(bitmap))};
  const std::string_view text = mtmd_default_marker();
  const mtmd_input_text marker{text.data(), text.size(), /*add_special=*/false,
                               /*parse_special=*/true};
  std::array<const mtmd_bitmap*, 1> bitmaps{bitmap.ptr.get()};
  if (mtmd_tokenize(context_.get(), pixels.chunks.get(), &marker, bitmaps.data(), 1) != 0) {
    throw Error(Error::Kind::kInvalid, "the projector cannot take the image");
  }
  for (std::size_t index = 0; index < mtmd_input_chunks_size(pixels.chunks.get()); ++index) {
    if (!is_text(chunk_at(pixels, index))) check_cells(chunk_at(pixels, index));
    const Tokens more = tokens_at(pixels, index);
    pixels.tokens.insert(pixels.tokens.end(), more.begin(), more.end());
  }
  return pixels;
}

// libllama asserts on a non-causal batch that exceeds the micro-batch.
void Projector::check_cells(const mtmd_input_chunk* chunk) const {
  const Position cells = cells_of(chunk);
  const auto refuse = [&](const std::string& why) {
    return Error(Error::Kind::kInvalid, std::format("the image takes {} tokens, {}", cells, why));
  };
  if (cells < kFewestImageCells) {
    throw refuse(std::format("and needs {}: raise --image-min-tokens", kFewestImageCells));
  }
  if (cells > kMostImageCells) {
    throw refuse(std::format("and may have {}: lower --image-max-tokens", kMostImageCells));
  }
  if (cells > micro_batch_ && mtmd_decode_use_non_causal(context_.get(), chunk)) {
    throw refuse(
        std::format("which this model prefills in one batch: raise -ub from {}", micro_batch_));
  }
}

ImageEmbedding Projector::encode(const Pixels& pixels, TokenView image, Position start) const {
  const mtmd_input_chunk* chunk = find_chunk(pixels, image);
  const Stopwatch watch;
  take_library_error();
  if (mtmd_encode_chunk(context_.get(), chunk) != 0) {
    throw Error::failed("cannot encode an image: " + take_library_error());
  }
  spdlog::info("encoded an image of {} tokens in {:.2f} s", image.size(), watch.seconds());

  ImageEmbedding embedding{
      .rows = {mtmd_get_output_embd(context_.get()), image.size() * row_width_},
      .is_causal = !mtmd_decode_use_non_causal(context_.get(), chunk)};
  embedding.axes.resize(mtmd_decode_use_mrope(context_.get()) ? 4 : 1);
  for (std::size_t cell = 0; cell < image.size(); ++cell) {
    const mtmd_decoder_pos at =
        mtmd_image_tokens_get_decoder_pos(mtmd_input_chunk_get_tokens_image(chunk), start, cell);
    const std::array in_order{at.t, at.y, at.x, at.z};
    for (std::size_t axis = 0; axis < embedding.axes.size(); ++axis) {
      embedding.axes[axis].push_back(static_cast<Position>(in_order.at(axis)));
    }
  }
  return embedding;
}

}  // namespace reprise::engine
