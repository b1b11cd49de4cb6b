#pragma once

#include <string>

namespace reprise::cli {

// Reprise's version, then libllama's build, back ends and devices. Each line ends in a newline.
std::string version_text();

}  // namespace reprise::cli
