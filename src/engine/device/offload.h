// When a GPU computes with weights that stay in RAM. It must then be sent them for each batch.
#pragma once

#include <string>

namespace reprise::engine {

struct ModelFile;

// Chooses the fewest tokens for which that pays, unless the user has set GGML_OP_OFFLOAD_MIN_BATCH.
// Back ends read the variable as they start, so call this before start_library().
void choose_offload_threshold(const ModelFile& model);

// That number, for the log.
std::string offload_threshold();

}  // namespace reprise::engine
