#include "api/page.h"

namespace reprise::api {

std::span<const PageFile> page_files() {
  static constexpr PageFile kFiles[] = {
#include "page_files.inc"
  };
  return kFiles;
}

}  // namespace reprise::api
