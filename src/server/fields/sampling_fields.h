#pragma once

#include "base/sampling.h"
#include "engine/model/vocabulary.h"
#include "server/http/field.h"

namespace reprise::server {

// `sampling` with the fields that `body` gives.
Sampling parse_sampling(const Field& body, Sampling sampling, const engine::Vocabulary& vocabulary);

// Under the names that parse_sampling takes.
Json to_json(const Sampling& sampling);

}  // namespace reprise::server
