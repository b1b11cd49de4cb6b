#include "server/http/errors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <new>
#include <utility>

namespace reprise::server {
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
  if (failure.status == 401) return "authentication_error";
  if (failure.status == 403) return "permission_error";
  if (failure.status == 404) return "not_found_error";
  if (failure.status == 501) return "not_supported_error";
  if (failure.status == 503) return "unavailable_error";
  return failure.status < 500 ? "invalid_request_error" : "server_error";
}

const char* anthropic_type_of(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 413) return "request_too_large";
  if (status == 503) return "overloaded_error";
  return status < 500 ? "invalid_request_error" : "api_error";
}

// Claude Code compacts its history when it sees exactly these words, and parses both numbers from
// them. The maximum shown is always less than the prompt, because a prompt that fills the context
// exactly is refused too: it leaves no room for a reply.
std::string too_long(const Error::Overflow& overflow) {
  return std::format("prompt is too long: {} tokens > {} maximum{}", overflow.tokens,
                     std::min(overflow.context, overflow.tokens - 1),
                     overflow.counted_all ? "" : " (only its start was counted)");
}

}  // namespace

Failure to_failure(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {.status = 503, .message = "the server is out of memory"};
  if (known == nullptr) return {.message = error.what()};
  if (dynamic_cast<const BodyTimeout*>(known) != nullptr)
    return {.status = 408, .message = known->what(), .field = "body"};
  if (dynamic_cast<const NotFound*>(known) != nullptr)
    return {.status = 404, .message = known->what()};
  const bool is_unsupported = dynamic_cast<const Unsupported*>(known) != nullptr;
  return {.status = is_unsupported ? 501 : status_of(known->kind()),
          .message = known->what(),
          .field = known->field(),
          .overflow = known->overflow()};
}

Json to_json(const Failure& failure) {
  // Agents compact their history only when they see this code.
  const Json code = failure.overflow ? Json("context_length_exceeded") : Json(failure.status);
  Json error{{"code", code},
             {"message", failure.message},
             {"type", type_of(failure)},
             {"param", text_or_null(failure.field)}};
  if (failure.overflow) {
    error["n_prompt_tokens"] = failure.overflow->tokens;
    error["n_ctx"] = failure.overflow->context;
  }
  return {{"error", std::move(error)}};
}

std::string to_event(const Failure& failure) {
  return to_event(to_json(failure));
}

Json to_anthropic_json(const Failure& failure) {
  return {{"type", "error"},
          {"error",
           {{"type", anthropic_type_of(failure.status)},
            {"message", failure.overflow ? too_long(*failure.overflow) : failure.message}}}};
}

}  // namespace reprise::server
