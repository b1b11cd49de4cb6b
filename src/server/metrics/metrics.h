// /metrics, in Prometheus's text format.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "server/metrics/process_metrics.h"
#include "server/metrics/request_log.h"

namespace reprise::server {

struct ModelMetrics {
  std::optional<std::string> label;  // the value of `model` on each of its samples
  bool is_loaded = true;
  bool has_run = true;  // otherwise it has no sample but reprise_model_loaded
  Statistics statistics;
  ProcessMetrics process_metrics;
};

std::string metrics_text(std::span<const ModelMetrics> models);

}  // namespace reprise::server
