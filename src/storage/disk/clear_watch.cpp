#include "storage/disk/clear_watch.h"

#include <fstream>
#include <utility>

#include "storage/disk/folder_layout.h"

namespace reprise::storage {

ClearWatch::ClearWatch(const std::filesystem::path& folder, std::optional<std::string> model)
    : file_(state_folder_in(folder) / "cleared"), model_(std::move(model)) {
  take();
}

bool ClearWatch::take() {
  std::string line;
  if (!std::getline(std::ifstream(file_), line) || std::exchange(last_, line) == line) return false;
  const std::string named = line.substr(line.find(' ') + 1);
  return !model_ || named.empty() || named == model_;
}

}  // namespace reprise::storage
