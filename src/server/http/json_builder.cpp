#include "server/http/json_builder.h"

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <format>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "base/error.h"

namespace reprise::server {
namespace {

using chat::Json;

// Depth is limited because copying and rendering a value recurse. Keys are limited because looking
// one up is a linear search. Values are limited because two bytes of text take tens in memory.
constexpr std::size_t kMostDepth = 100;
constexpr std::size_t kMostKeys = 10'000;
constexpr std::size_t kMostValues = 4'000'000;
// The parsed values may take kFreeOverhead bytes plus kMostOverhead times the text's size, not
// counting the characters of strings. Real tokens, messages and schemas take less, however compact
// their JSON.
constexpr std::size_t kMostOverhead = 10;
constexpr std::size_t kFreeOverhead = std::size_t{4} << 20U;
constexpr std::size_t kAllocation = 48;  // heap bytes of a string, an array or an object

// Shortens nlohmann's error message. It drops the prefix, and the quoted input, which could be a
// whole prompt.
std::string reason_of(std::string_view message) {
  message.remove_prefix(message.find("] ") + 2);
  return std::string(message.substr(0, message.find("; last read")).substr(0, 200));
}

// A SAX handler for nlohmann's parser. The library's own builder searches an object for each new
// key, and copies the object's contents each time it grows. This one collects the values first, and
// builds each object once, when it ends.
class JsonBuilder {
 public:
  JsonBuilder(const std::string& field, std::size_t text_size)
      : field_(field), most_overhead_(kFreeOverhead + (kMostOverhead * text_size)) {}

  Json result() && { return std::move(values_.front()); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  // Copy rather than move: the copy has no spare capacity, and the parser keeps its buffer.
  bool string(const std::string& value) { return add(value); }
  static bool binary(const Json::binary_t& /*value*/) {
    return false;
  }  // never occurs in JSON text

  bool start_array(std::size_t /*size*/) {
    refuse_past(kMostDepth, open_.size() + 1, "levels of nesting");
    open_.push_back({.start = std::ssize(values_)});
    return true;
  }
  bool end_array() {
    const auto first = values_.begin() + open_.back().start;
    return close(Json::array_t(std::move_iterator(first), std::move_iterator(values_.end())));
  }

  bool start_object(std::size_t size) { return start_array(size); }
  bool key(const std::string& name) {
    overhead_ += sizeof(std::string);
    open_.back().keys.push_back(name);
    refuse_past(kMostKeys, open_.back().keys.size(), "keys in one object");
    return true;
  }
  // A repeated key keeps its first position and its last value, as in Json::parse().
  bool end_object() {
    const Level& level = open_.back();
    auto value = values_.begin() + level.start;
    Json::object_t object;
    object.reserve(level.keys.size());
    std::map<std::string_view, Json*> places;
    for (const std::string& name : level.keys) {
      Json*& place = places[name];
      if (place == nullptr) place = &object.emplace_back(name, nullptr).second;
      *place = std::move(*value++);
    }
    return close(std::move(object));
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& error) const {
    throw Error::invalid(field_, "is not valid JSON: " + reason_of(error.what()));
  }

 private:
  struct Level {
    std::vector<std::string> keys;
    std::ptrdiff_t start = 0;  // the index of its first value in `values_`
  };

  bool add(Json value) {
    refuse_past(kMostValues, ++count_, "values");
    overhead_ += sizeof(Json) + (value.is_structured() || value.is_string() ? kAllocation : 0);
    if (overhead_ > most_overhead_) {
      throw Error::invalid(field_, "has too many strings, arrays and objects for its size");
    }
    values_.push_back(std::move(value));
    return true;
  }

  bool close(Json whole) {
    values_.resize(open_.back().start);
    open_.pop_back();
    return add(std::move(whole));
  }

  void refuse_past(std::size_t limit, std::size_t count, std::string_view what) const {
    if (count > limit)
      throw Error::invalid(field_, std::format("has more than {} {}", limit, what));
  }

  const std::string& field_;
  std::size_t most_overhead_;
  std::vector<Level> open_;
  // The values of all open arrays and objects. A vector would briefly hold two copies as it grows.
  std::deque<Json> values_;
  std::size_t count_ = 0;
  std::size_t overhead_ = 0;
};

}  // namespace

Json build_json(std::string_view text, const std::string& field) {
  JsonBuilder builder(field, text.size());
  Json::sax_parse(text, &builder);
  return std::move(builder).result();
}

}  // namespace reprise::server
