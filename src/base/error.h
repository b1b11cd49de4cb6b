#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace reprise {

// The one exception that Reprise throws. Its message is one line, fit to show to the user.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kInvalid,      // the caller's input is wrong
    kOverflow,     // the prompt does not fit in the context
    kUnavailable,  // the server is stopping or too busy
    kFailed,       // anything else
  };

  // The numbers of a kOverflow, since each protocol has its own words for them.
  struct Overflow {
    std::int64_t tokens = 0;
    std::int64_t context = 0;
    bool counted_all = true;
  };

  Error(Overflow overflow, const std::string& message)
      : std::runtime_error(message), kind_(Kind::kOverflow), overflow_(overflow) {}
  Error(Kind kind, const std::string& message, std::string field = {})
      : std::runtime_error(message), kind_(kind), field_(std::move(field)) {}

  // Reads as "top_k: must be an integer".
  static Error invalid(const std::string& field, const std::string& problem) {
    return {Kind::kInvalid, field + ": " + problem, field};
  }
  static Error failed(const std::string& message) { return {Kind::kFailed, message}; }

  Kind kind() const { return kind_; }
  // The request field or flag at fault, or empty.
  const std::string& field() const { return field_; }
  const std::optional<Overflow>& overflow() const { return overflow_; }

 private:
  Kind kind_;
  std::string field_;
  std::optional<Overflow> overflow_;
};

}  // namespace reprise
