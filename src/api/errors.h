#pragma once

#include <exception>
#include <string>

#include "api/json_text.h"

namespace reprise::api {

// An error as HTTP reports it.
struct Failure {
  int status = 500;
  std::string message;
  std::string field;
  bool overflow = false;
};

Failure to_failure(const std::exception& error);

// In the shape that llama-server and OpenAI share.
Json to_json(const Failure& failure);

}  // namespace reprise::api
