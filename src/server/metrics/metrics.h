// Formats /metrics in Prometheus's text format. A server passes its one model, and a router all of
// its models.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "server/metrics/process_metrics.h"
#include "server/metrics/request_log.h"

namespace reprise::server {

struct ModelMetrics {
  std::optional<std::string> label;  // the label `model` on each sample, if any
  bool is_loaded = true;
  bool has_run = true;  // if false, only reprise_model_loaded is reported
  Statistics statistics;
  ProcessMetrics process_metrics;
};

std::string metrics_text(std::span<const ModelMetrics> models);

}  // namespace reprise::server
