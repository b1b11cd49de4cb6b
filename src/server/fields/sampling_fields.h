#pragma once

#include "base/sampling.h"
#include "engine/model/vocabulary.h"
#include "server/http/field.h"

namespace reprise::server {

// Returns the defaults in `sampling`, overridden by the sampling fields that `body` has.
Sampling parse_sampling(const Field& body, Sampling sampling, const engine::Vocabulary& vocabulary);

// Returns the settings under the field names that parse_sampling() accepts.
Json to_json(const Sampling& sampling);

}  // namespace reprise::server
