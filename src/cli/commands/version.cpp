#include "cli/commands/version.h"

#include "engine/model/library.h"

namespace reprise::cli {

std::string version_text() {
  return "reprise " REPRISE_VERSION "\n" + engine::describe_library();
}

}  // namespace reprise::cli
