#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

namespace reprise::storage {

// Tells a server that its cache folder has been cleared, so that it empties its memory too. One
// thread at a time may call it.
class ClearWatch {
 public:
  // A server must call take() this often. clear_folder() waits five times as long before it
  // deletes.
  static constexpr std::chrono::milliseconds kInterval{100};

  // Without a `model`, it watches for the clearing of any model.
  ClearWatch(const std::filesystem::path& folder, std::optional<std::string> model);

  // Returns true once for each time that the model is cleared after the watch was made. It reads
  // the file, so it blocks on the disk.
  bool take();

 private:
  std::filesystem::path file_;
  std::optional<std::string> model_;
  std::string last_;  // the file's line at the last call: a time, and a model's name or nothing
};

}  // namespace reprise::storage
