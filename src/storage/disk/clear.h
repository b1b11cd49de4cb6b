// Emptying a cache folder from outside, and how its servers hear of that.
#pragma once

#include <chrono>
#include <optional>

#include "storage/disk/verify.h"

namespace reprise::storage {

// Deletes one model's entries and notes, or all, also on a full disk. Other files stay, and so does
// the count of the day's writes. Throws an Error if anything may be left, here or in a server.
Tally clear_folder(const std::filesystem::path& folder, const std::optional<std::string>& model);

class ClearWatch {
 public:
  // How often a server must ask, for clear_folder to find it empty.
  static constexpr std::chrono::milliseconds kInterval{100};

  // Without a `model` it watches for any.
  ClearWatch(const std::filesystem::path& folder, std::optional<std::string> model);

  // Whether the model has been cleared since the last call, or since the watch was made.
  bool take();

 private:
  std::filesystem::path file_;
  std::optional<std::string> model_;
  std::string last_;
};

}  // namespace reprise::storage
