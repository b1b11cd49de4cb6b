#pragma once

namespace reprise::chat {

// A set of JSON's types, with one bit for each. Integers count as kNumber.
using Types = unsigned;

inline constexpr Types kString = 1U << 0U;
inline constexpr Types kNumber = 1U << 1U;
inline constexpr Types kBoolean = 1U << 2U;
inline constexpr Types kNull = 1U << 3U;
inline constexpr Types kArray = 1U << 4U;
inline constexpr Types kObject = 1U << 5U;
inline constexpr Types kAnyType = (1U << 6U) - 1;

}  // namespace reprise::chat
