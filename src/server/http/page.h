#pragma once

#include <span>
#include <string_view>

namespace reprise::server {

// One static file of the built-in web page.
struct PageFile {
  std::string_view path;  // of its URL
  std::string_view type;  // for Content-Type
  std::string_view bytes;
};

// The files of web/, built into the program. index.html has the path "/".
std::span<const PageFile> page_files();

}  // namespace reprise::server
