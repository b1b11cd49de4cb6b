#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::scheduler {

// Finds stop strings in a reply's text as it is generated. It holds back bytes that may be the
// start of a stop string or of a UTF-8 character, so that a stream never has to take text back.
//
// RequestState owns it. It is not thread-safe.
class StopChecker {
 public:
  // The constructor and check_limits() throw a kInvalid Error if the stop strings are too many or
  // too long to search for after every token.
  explicit StopChecker(std::vector<std::string> stops);
  static void check_limits(const std::vector<std::string>& stops);

  // Adds a piece, and returns the text that can now be sent. If the piece completes a stop string,
  // that is the text before the stop string, and later calls return nothing.
  std::string append(std::string_view piece);
  // Returns the text that was held back. Call it when the reply ends.
  std::string flush();

  // The stop string that was found, if any.
  const std::optional<std::string>& stop() const { return stop_; }

 private:
  std::size_t releasable_bytes() const;

  std::vector<std::string> stops_;
  std::string held_;
  std::optional<std::string> stop_;
};

}  // namespace reprise::scheduler
