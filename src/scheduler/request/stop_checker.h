#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::scheduler {

// A reply's text as it is written. It holds back what may become a stop string, and the first bytes
// of a UTF-8 character.
class StopChecker {
 public:
  // Both throw a kInvalid Error for more, or longer, stop strings than can be searched for quickly.
  explicit StopChecker(std::vector<std::string> stops);
  static void check_limits(const std::vector<std::string>& stops);

  // Returns the text that is now certain. At a stop string that is all before it, and
  // after one it is nothing.
  std::string append(std::string_view piece);
  // Returns what was held back, when the reply ends for another reason.
  std::string flush();

  const std::optional<std::string>& stop() const { return stop_; }

 private:
  std::size_t releasable_bytes() const;

  std::vector<std::string> stops_;
  std::string held_;
  std::optional<std::string> stop_;
};

}  // namespace reprise::scheduler
