#include "base/os/temporary_folder.h"

#include <system_error>

namespace reprise {

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace reprise
