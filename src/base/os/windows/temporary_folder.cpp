// The parts of temporary_folder.h that are specific to Windows.
#include "base/os/temporary_folder.h"

#include <format>
#include <random>

#include "base/os/files.h"

namespace reprise {

TemporaryFolder::TemporaryFolder() {
  do {
    path_ = std::filesystem::absolute(std::filesystem::temp_directory_path()) /
            std::format("reprise-{:08x}", std::random_device()());
  } while (!create_directory(path_));
  make_private_or_throw(path_, PathKind::kFolder);
}

}  // namespace reprise
