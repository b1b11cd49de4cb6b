// Limits on a request, each far above real use. docs/api.md states them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <format>
#include <string_view>

#include "server/http/field.h"

namespace reprise::server {

inline constexpr std::size_t kMostBodyBytes = std::size_t{100} << 20U;
// The total for the bodies of all open requests.
inline constexpr std::size_t kMostOpenBodyBytes = std::size_t{512} << 20U;
// The total for the estimated memory of all open requests' messages, tools, grammars and samplers.
inline constexpr std::size_t kMostExpandedBytes = std::size_t{2} << 30U;
inline constexpr std::size_t kMostOpenEmbeddings = 256;
inline constexpr std::size_t kMostGetBytes = 1024;  // a GET's body; some clients send "{}"
inline constexpr std::size_t kMostMessages = 20'000;
inline constexpr std::size_t kMostTools = 2'048;
inline constexpr std::size_t kMostGrammarBytes = std::size_t{1} << 20U;
inline constexpr std::size_t kMostListed = 256;  // stop strings, or samplers
// The most logprob candidates in all of a request's replies together. A request for at most
// kUsualCandidates a token may exceed that, up to kUsualCandidates times the context's length.
inline constexpr std::int64_t kMostCandidates = 1'000'000;
inline constexpr int kUsualCandidates = 100;

// Throws kInvalid, naming `field`, if `count` is past `most`.
inline void require_at_most(const Field& field, std::size_t count, std::size_t most,
                            std::string_view what) {
  if (count > most) field.refuse(std::format("has more than {} {}", most, what));
}

}  // namespace reprise::server
