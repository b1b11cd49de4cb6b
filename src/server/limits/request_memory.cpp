#include "server/limits/request_memory.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>

#include "base/bytes.h"
#include "base/error.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

// The memory that is set aside to parse and prepare each byte of a body.
constexpr std::size_t kBytesPerBodyByte = 20;
// A conversation is copied several times on its way to the template.
constexpr std::size_t kBytesPerValue = 512;
constexpr std::size_t kBytesPerNumber = 128;
// llguidance recurses along a schema's references, and unrolls a counted array.
constexpr std::size_t kBytesPerReference = 40 << 10;
constexpr std::size_t kBytesPerCount = 160 << 10;

Quota& body_quota() {
  static Quota quota(kMostOpenBodyBytes,
                     std::format("{} MiB of open requests' bodies", kMostOpenBodyBytes / kMiB));
  return quota;
}

Quota& expanded_quota() {
  static Quota quota(kMostExpandedBytes,
                     std::format("{} MiB of open requests' messages, tools and grammars",
                                 kMostExpandedBytes / kMiB));
  return quota;
}

// Estimates the memory that `value` will take once it has been copied and compiled.
std::size_t expanded_size(const Json& value) {
  if (value.is_number()) return kBytesPerNumber;
  std::size_t bytes = kBytesPerValue;
  if (!value.is_structured()) return bytes;
  for (const Json& item : value) bytes += expanded_size(item);
  if (value.contains("$ref")) bytes += kBytesPerReference;
  for (const char* name : {"minItems", "maxItems"}) {
    if (const auto count = value.find(name); count != value.end() && count->is_number()) {
      bytes += static_cast<std::size_t>(
          std::clamp<double>(1024 * count->get<double>(), 0, kBytesPerCount));
    }
  }
  // A tool call's arguments are JSON inside a string, and will be parsed too.
  if (const auto found = value.find("arguments"); found != value.end() && found->is_string()) {
    const auto starts_value = [](char c) { return c == ',' || c == '[' || c == '{'; };
    bytes +=
        kBytesPerValue * std::ranges::count_if(found->get_ref<const std::string&>(), starts_value);
  }
  return bytes;
}

}  // namespace

RequestMemory::RequestMemory(QuotaKey key)
    : body_(body_quota(), key), expanded_(expanded_quota(), key) {}

// The system's free memory is checked at each MiB, but no claim on it is kept. A slow upload would
// otherwise lock others out with memory that it does not use yet.
void RequestMemory::add_body(std::size_t bytes) {
  body_.grow(bytes);
  const bool passes_mib = (body_bytes_ + bytes) / kMiB > body_bytes_ / kMiB;
  body_bytes_ += bytes;
  if (passes_mib) MemoryClaim().grow(2 * body_bytes_);  // the buffer doubles
}

void RequestMemory::claim_for_body() {
  claim_.grow(kBytesPerBodyByte * body_bytes_);
}

void RequestMemory::add_values(const Json& body) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : body.items()) {
    const bool becomes_tokens =
        name == "prompt" || name == "tokens" || name == "content" || name == "logit_bias";
    if (!becomes_tokens) bytes += expanded_size(value);
  }
  add_compiled(bytes, "body");
}

void RequestMemory::add_compiled(std::size_t bytes, const char* field) {
  constexpr std::size_t kMostOfOne =
      kMostExpandedBytes / 2;  // the most that one of several keys gets
  if (expanded_bytes_ + bytes > kMostOfOne) {
    throw Error::invalid(field, std::format("would take more than {} MiB", kMostOfOne / kMiB));
  }
  expanded_.grow(bytes);
  expanded_bytes_ += bytes;
  claim_.grow(bytes);
}

}  // namespace reprise::server
