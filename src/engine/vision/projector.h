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

// An image file, decoded and resized for the projector. It takes up to tens of MiB.
struct Pixels {
  Tokens tokens;  // its image, or its tiles, between the model's markers for them
  std::shared_ptr<mtmd_input_chunks> chunks;
  Key content;
};

// What the model reads in place of an image's tokens.
struct ImageEmbedding {
  std::span<float> rows;                    // one for each cell, valid until the next encode
  std::vector<std::vector<Position>> axes;  // for each of RoPE's, each cell's position on it
  bool is_causal = true;
};

// What a projector's weights and buffers would take of each device. Empty if it cannot be loaded.
std::map<ggml_backend_device*, std::size_t> projector_bytes(const llama_model* model,
                                                            const ProjectorOptions& options,
                                                            const EngineOptions& engine);

// libmtmd's vision encoder for one model, which must outlive it.
class Projector {
 public:
  // Throws an Error that says why the file is not a vision projector for this model.
  Projector(const llama_model* model, const ProjectorOptions& options, const EngineOptions& engine);

  // Any thread but the engine's. Throws kInvalid for a file that is damaged or past the limits, and
  // kUnavailable if the memory to decode it is not there.
  Pixels prepare(std::string_view file) const;
  // Runs the encoder for the image of `pixels` that has these tokens. It starts at libllama's
  // position `start`. One thread at a time.
  ImageEmbedding encode(const Pixels& pixels, TokenView image, Position start) const;

 private:
  void check_cells(const mtmd_input_chunk* chunk) const;

  ProjectorOptions options_;
  std::shared_ptr<mtmd_context> context_;
  Key identity_;  // of all but the pixels that decides an image's state
  std::size_t row_width_;
  int micro_batch_;
  mutable std::counting_semaphore<> decoders_{2};  // a large image takes hundreds of MiB meanwhile
  mutable std::mutex large_decoder_;  // so that large images leave one of those to the others
};

}  // namespace reprise::engine
