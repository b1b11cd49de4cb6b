// The parts of a reply that several routes share.
#pragma once

#include <string>
#include <vector>

#include "api/json_text.h"
#include "api/writer.h"
#include "engine/vocabulary.h"
#include "schedule/request.h"

namespace reprise::api {

inline constexpr const char* kBuild = "reprise-" REPRISE_VERSION;

// 0 if the divisor is, since JSON has no infinity.
double rate(double amount, double divisor);

std::string random_id(const char* prefix);

// By a limit, and not by the model or a stop string.
bool is_cut_short(schedule::Ending ending);
const char* finish_reason(schedule::Ending ending);

Json timings(const schedule::Usage& usage);
// `timings` and `cache`, which every protocol has at the end of a reply.
Json accounts(const Outcome& finished);
Json prompt_progress(const schedule::Progress& progress, Position prompt_size);
Json probabilities(const std::vector<Choice>& choices, const engine::Vocabulary& vocabulary);

}  // namespace reprise::api
