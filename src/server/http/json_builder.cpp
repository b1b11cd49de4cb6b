#include "server/http/json_builder.h"

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <format>
#include <map>
#include <utility>
#include <vector>

#include "base/error.h"

namespace reprise::server {
namespace {

using chat::Json;

// Copying and rendering a value recurse, finding a key searches the others, and a value of two
// bytes takes tens in memory.
constexpr std::size_t kMostDepth = 100;
constexpr std::size_t kMostKeys = 10'000;
constexpr std::size_t kMostValues = 4'000'000;

// The library's message without its own prefix, or its quote of what may be a whole prompt.
std::string reason_of(std::string_view message) {
  message.remove_prefix(message.find("] ") + 2);
  return std::string(message.substr(0, message.find("; last read")).substr(0, 200));
}

// Takes the parser's events. The library's own builder searches an object for each new key, and
// copies all that the object holds each time it grows. This one makes an object once it has ended.
class Builder {
 public:
  explicit Builder(const std::string& field) : field_(field) {}

  Json result() && { return std::move(open_.front().values.front()); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  // A copy is only as large as the text, and leaves the parser its buffer.
  bool string(const std::string& value) { return add(value); }
  static bool binary(const Json::binary_t& /*value*/) { return false; }  // not in JSON text

  bool start_array(std::size_t /*size*/) {
    refuse_past(kMostDepth, open_.size(), "levels of nesting");
    open_.emplace_back();
    return true;
  }
  bool end_array() { return add(close().values); }

  bool start_object(std::size_t size) { return start_array(size); }
  bool key(const std::string& name) {
    open_.back().keys.push_back(name);
    refuse_past(kMostKeys, open_.back().keys.size(), "keys in one object");
    return true;
  }
  // A repeated key keeps its first place and its last value.
  bool end_object() {
    Level level = close();
    Json::object_t object;
    object.reserve(level.keys.size());
    std::map<std::string_view, Json*> places;
    for (std::size_t i = 0; i < level.keys.size(); ++i) {
      Json*& place = places[level.keys[i]];
      if (place == nullptr) place = &object.emplace_back(level.keys[i], nullptr).second;
      *place = std::move(level.values[i]);
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& error) const {
    throw Error::invalid(field_, "is not valid JSON: " + reason_of(error.what()));
  }

 private:
  struct Level {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    refuse_past(kMostValues, ++values_, "values");
    open_.back().values.push_back(std::move(value));
    return true;
  }

  Level close() {
    Level level = std::move(open_.back());
    open_.pop_back();
    return level;
  }

  void refuse_past(std::size_t limit, std::size_t count, std::string_view what) const {
    if (count > limit)
      throw Error::invalid(field_, std::format("has more than {} {}", limit, what));
  }

  const std::string& field_;
  std::vector<Level> open_ = std::vector<Level>(1);  // the first takes the whole value
  std::size_t values_ = 0;
};

}  // namespace

Json build_json(std::string_view text, const std::string& field) {
  Builder builder(field);
  Json::sax_parse(text, &builder);
  return std::move(builder).result();
}

}  // namespace reprise::server
