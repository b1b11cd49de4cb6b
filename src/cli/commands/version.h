#pragma once

#include <string>

namespace reprise::cli {

// The text of --version: Reprise's version, then libllama's build, back ends and devices. Each line
// ends in a newline.
std::string version_text();

}  // namespace reprise::cli
