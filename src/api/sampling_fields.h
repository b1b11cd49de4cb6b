#pragma once

#include "api/field.h"
#include "base/sampling.h"
#include "engine/vocabulary.h"

namespace reprise::api {

// `sampling` with the fields that `body` gives.
Sampling read_sampling(const Field& body, Sampling sampling, const engine::Vocabulary& vocabulary);

// Under the names that read_sampling takes.
Json to_json(const Sampling& sampling);

}  // namespace reprise::api
