#include "api/errors.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace reprise::api {
namespace {

int status_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::kInvalid:
    case Error::Kind::kOverflow:
      return 400;
    case Error::Kind::kUnavailable:
      return 503;
    case Error::Kind::kFailed:
      break;
  }
  return 500;
}

const char* type_of(const Failure& failure) {
  if (failure.overflow) return "exceed_context_size_error";
  if (failure.status == 404) return "not_found_error";
  if (failure.status == 503) return "unavailable_error";
  return failure.status < 500 ? "invalid_request_error" : "server_error";
}

}  // namespace

Failure to_failure(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  if (known == nullptr) return {.message = error.what()};
  return {.status = status_of(known->kind()),
          .message = known->what(),
          .field = known->field(),
          .overflow = known->kind() == Error::Kind::kOverflow};
}

Json to_json(const Failure& failure) {
  // Agents compact their history only when they see this code.
  const Json code = failure.overflow ? Json("context_length_exceeded") : Json(failure.status);
  return {{"error",
           {{"code", code},
            {"message", failure.message},
            {"type", type_of(failure)},
            {"param", failure.field.empty() ? Json() : Json(failure.field)}}}};
}

}  // namespace reprise::api
