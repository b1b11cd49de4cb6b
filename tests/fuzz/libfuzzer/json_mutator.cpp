// A changed byte mostly breaks a request's JSON, so half of the mutations change a whole value.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "fuzz/target.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using Json = nlohmann::ordered_json;

void collect(Json& value, std::vector<Json*>& all) {
  all.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& item : value) collect(item, all);
}

void mutate(Json& body, std::minstd_rand& random) {
  static const Json odd = Json::parse(R"([null, true, -1, 0.5, 1e300, "", "a", [], {}, [[]]])");
  std::vector<Json*> all;
  collect(body, all);
  const Json other = random() % 2 == 0 ? odd[random() % odd.size()] : *all[random() % all.size()];
  Json& place = *all[random() % all.size()];
  if (place.is_array() && random() % 2 == 0) {
    place.push_back(other);
  } else if (place.is_object() && other.is_object()) {
    place.update(other);
  } else {
    place = other;
  }
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  const auto [route, text] = reprise::fuzz::split_line({reinterpret_cast<const char*>(data), size});
  Json body = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (body.is_discarded()) return LLVMFuzzerMutate(data, size, most);
  std::minstd_rand random(seed);
  mutate(body, random);
  const std::string input = std::string(route) + '\n' + body.dump();
  if (input.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(input, data);
  return input.size();
}
