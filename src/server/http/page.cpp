#include "server/http/page.h"

namespace reprise::server {

std::span<const PageFile> page_files() {
  static constexpr PageFile kFiles[] = {
#include "page_files.inc"
  };
  return kFiles;
}

}  // namespace reprise::server
