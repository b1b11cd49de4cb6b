#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <span>
#include <string_view>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"
#include "engine/model/model_options.h"
#include "engine/options.h"

struct ggml_backend_device;
struct llama_model;
struct mtmd_context;
struct mtmd_input_chunk;
struct mtmd_input_chunks;

namespace reprise::engine {

// An image file that has been decoded and resized for the projector. It takes up to tens of MiB.
struct Pixels {
  // What stands for the image in a prompt: the image's tokens (see base/image.h), or those of its
  // tiles, between the text tokens with which the model marks them.
  Tokens tokens;
  std::shared_ptr<mtmd_input_chunks> chunks;
  // A hash of the pixels and of the projector, from which the image's tokens are made.
  Key content;
};

// The projector's output for one image, which the model takes in place of token embeddings.
struct ImageEmbedding {
  std::span<float> rows;                    // one for each cell, valid until the next encode
  std::vector<std::vector<Position>> axes;  // for each RoPE axis, each cell's position
  bool is_causal = true;
};

// The bytes that a projector's weights and buffers would take on each device. Empty if it cannot be
// loaded.
std::map<ggml_backend_device*, std::size_t> projector_bytes(const llama_model* model,
                                                            const ProjectorOptions& options,
                                                            const EngineOptions& engine);

// libmtmd's vision encoder, which turns an image into embeddings for the model. Model owns it. An
// image takes two steps: prepare() gives its tokens, which are enough to look it up in the cache,
// and encode() is needed only if it must be prefilled. An Error leaves the projector usable.
class Projector {
 public:
  // Throws an Error that says why the file is not a vision projector for this model.
  Projector(const llama_model* model, const ProjectorOptions& options, const EngineOptions& engine);

  // Decodes and resizes an image. This is slow, so call it on any thread but the engine's. Throws a
  // kInvalid Error for a file that is damaged or beyond the limits, and kUnavailable if there is no
  // memory to decode it.
  Pixels prepare(std::string_view file) const;
  // Runs the encoder on the image or tile of `pixels` whose tokens are `image`. Its first cell gets
  // libllama's position `start`. One thread at a time may call this.
  ImageEmbedding encode(const Pixels& pixels, TokenView image, Position start) const;

 private:
  void check_cells(const mtmd_input_chunk* chunk) const;

  ProjectorOptions options_;
  std::shared_ptr<mtmd_context> context_;
  Key identity_;  // a hash of everything except the pixels that affects an image's state
  std::size_t row_width_;
  int micro_batch_;
  // At most two images are decoded at once, because each may take hundreds of MiB.
  mutable std::counting_semaphore<> decoders_{2};
  // Only one of the two may be a large image, so that small ones do not wait behind large ones.
  mutable std::mutex large_decoder_;
};

}  // namespace reprise::engine
