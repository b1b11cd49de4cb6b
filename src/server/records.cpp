#include "server/records.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace reprise::server {

void Records::add(Scope scope, RequestReport report) {
  if (!router) {
    request_log.add(scope, std::move(report));
  } else if (!router->add(scope, report)) {
    spdlog::warn("request {} is not counted, as the router does not answer", report.request_id);
  }
}

bool Records::forget_text(std::optional<Scope> scope) {
  editors.forget(scope);
  request_log.forget_text(scope);
  return !router || router->forget_text(scope);
}

}  // namespace reprise::server
