// Finds which kind of draft a GGUF file holds, and checks that it matches the target, which is the
// model that is served.
#pragma once

#include <filesystem>
#include <optional>

#include "engine/context.h"
#include "engine/model/model_options.h"
#include "engine/speculation/draft_options.h"

struct llama_model;

namespace reprise::engine {

// Returns the kind that the file must be used as. For an ordinary model, that is `asked`. Empty for
// the kinds that are not supported: EAGLE-3 and DSpark.
std::optional<DraftKind> kind_of_file(const std::filesystem::path& file, DraftKind asked);

// How a draft's own file is loaded: like the target, unless `draft` says otherwise.
ModelOptions draft_model_options(const ModelOptions& target, const DraftOptions& draft);

// The role of the context in which `draft` will run.
ContextRole role_of(DraftKind kind, const llama_model* draft);

// Whether the model, loaded from `file`, has an MTP layer that libllama can run.
bool has_mtp_layer(const llama_model* model, const std::filesystem::path& file);

// Throws an Error that says why, if `draft` cannot draft for `target`. libllama would abort on such
// a pair. `draft` may be `target` itself, for a model's own MTP layer.
void check_draft_matches(const llama_model* target, const llama_model* draft, DraftKind kind,
                         const std::filesystem::path& draft_file);

}  // namespace reprise::engine
