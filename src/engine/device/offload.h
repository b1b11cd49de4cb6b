// ggml can run a batch on a GPU even where the weights stay in RAM, by uploading those weights for
// every batch. That pays only for large batches. These functions set the threshold, at start-up.
#pragma once

#include <string>

namespace reprise::engine {

struct ModelFile;

// Sets the fewest tokens for which weights are uploaded, unless the user has set
// GGML_OP_OFFLOAD_MIN_BATCH. Back ends read that variable as they start, so call this before
// start_library().
void choose_offload_threshold(const ModelFile& model);

// The threshold in tokens, for the log.
std::string offload_threshold();

}  // namespace reprise::engine
