// Which kind of draft a file holds, and whether it suits a model.
#pragma once

#include <filesystem>
#include <optional>

#include "engine/context.h"
#include "engine/model/model_options.h"
#include "engine/speculation/draft_options.h"

struct llama_model;

namespace reprise::engine {

// The kind that the file must be used as, which for a whole model is `asked`. Empty for a kind that
// Reprise lacks: EAGLE-3 and DSpark.
std::optional<DraftKind> kind_of_file(const std::filesystem::path& file, DraftKind asked);

// How a draft's own file is loaded: like the target, unless `draft` says otherwise.
ModelOptions draft_model_options(const ModelOptions& target, const DraftOptions& draft);

// Of the context that drafts with this model.
ContextRole role_of(DraftKind kind, const llama_model* draft);

// Whether the model, loaded from `file`, has an MTP layer that libllama can run.
bool has_mtp_layer(const llama_model* model, const std::filesystem::path& file);

// Throws an Error that says why not, where libllama would abort. `draft` may be `target` itself.
void check_draft_matches(const llama_model* target, const llama_model* draft, DraftKind kind,
                         const std::filesystem::path& draft_file);

}  // namespace reprise::engine
