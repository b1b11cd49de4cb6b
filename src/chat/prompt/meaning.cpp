#include "chat/prompt/meaning.h"

#include <cmath>
#include <cstdint>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Its objects sort their keys.
using Sorted = nlohmann::json;

Sorted canonical(const Json& value) {
  constexpr double kLargestExact = 0x1p53;
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    const bool whole = std::trunc(number) == number && std::abs(number) <= kLargestExact;
    return whole ? Sorted(static_cast<std::int64_t>(number)) : Sorted(number);
  }
  if (value.is_primitive()) return value;
  Sorted out = value.is_array() ? Sorted::array() : Sorted::object();
  for (const auto& [key, item] : value.items()) {
    (value.is_array() ? out.emplace_back() : out[key]) = canonical(item);
  }
  return out;
}

}  // namespace

Key meaning(const Message& message) {
  Key key = combine(hash(trim(message.reasoning)), hash(trim(message.content)));
  for (const ToolCall& call : message.calls) {
    key = combine(key, combine(hash(call.name), hash(canonical(call.arguments).dump())));
  }
  return key;
}

}  // namespace reprise::chat
