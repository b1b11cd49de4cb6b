// The parts of temporary_folder.h that are specific to Linux and macOS.
#include "base/os/temporary_folder.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/os/failure.h"

namespace reprise {

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path()).string();
  name += "/reprise-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw system_failure("cannot create " + name);
  path_ = name;
}

}  // namespace reprise
