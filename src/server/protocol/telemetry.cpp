#include "server/protocol/telemetry.h"

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>

#include "server/protocol/reply_json.h"

namespace reprise::server {

Json Telemetry::of(const Output& output) const {
  Json out = Json::object();
  if (is_timed_ && (output.usage.generated > 0 || output.progress)) {
    out["timings"] = timings(output.usage);
  }
  if (const std::optional<scheduler::Progress>& progress = output.progress) {
    out["prompt_progress"] = {{"total", prompt_size_},
                              {"cache", progress->reused},
                              {"processed", progress->done},
                              {"time_ms", static_cast<std::int64_t>(progress->seconds * 1000)}};
  }
  return out;
}

}  // namespace reprise::server
