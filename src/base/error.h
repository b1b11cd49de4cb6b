#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace reprise {

// The exception that Reprise throws for every failure that it expects. Its message is one line, fit
// to show to the user. The server chooses the HTTP status by its kind.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kInvalid,      // the caller's input is wrong
    kOverflow,     // the prompt does not fit in the context
    kUnavailable,  // the server is stopping or too busy
    kFailed,       // anything else
  };

  // The numbers behind a kOverflow. They are kept apart from the message, because each API reports
  // an overflow in its own words.
  struct Overflow {
    std::int64_t tokens = 0;   // in the prompt
    std::int64_t context = 0;  // the most tokens that fit
    bool counted_all = true;   // false if counting stopped early, so the prompt has more
  };

  Error(Overflow overflow, const std::string& message)
      : std::runtime_error(message), kind_(Kind::kOverflow), overflow_(overflow) {}
  Error(Kind kind, const std::string& message, std::string field = {})
      : std::runtime_error(message), kind_(kind), field_(std::move(field)) {}

  // A kInvalid error about one field. Its message looks like "top_k: must be an integer".
  static Error invalid(const std::string& field, const std::string& problem) {
    return {Kind::kInvalid, field + ": " + problem, field};
  }
  static Error failed(const std::string& message) { return {Kind::kFailed, message}; }

  Kind kind() const { return kind_; }
  // The request's field or the flag that is at fault, or empty.
  const std::string& field() const { return field_; }
  // Set only if the error was constructed from an Overflow.
  const std::optional<Overflow>& overflow() const { return overflow_; }

 private:
  Kind kind_;
  std::string field_;
  std::optional<Overflow> overflow_;
};

}  // namespace reprise
