#include "cli/owner_token.h"

#include <openssl/rand.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/key.h"
#include "base/os/system.h"

namespace reprise::cli {
namespace {

std::string new_token() {
  Key random;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&random), sizeof random) != 1) {
    throw Error::failed("the system gives no random numbers");
  }
  return random.hex();
}

}  // namespace

std::string owner_token(const Settings& settings) {
  namespace fs = std::filesystem;
  std::string fresh = new_token();
  try {
    const fs::path folder = cache_folder(settings);
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
    const fs::path file = folder / "token";
    const FileLock lock(file, FileLock::kPrivate);  // servers that start together agree
    std::string kept;
    std::ifstream(file) >> kept;
    const bool is_private =
        (fs::status(file).permissions() & ~fs::perms::owner_all) == fs::perms::none;
    if (is_private && Key::from_hex(kept)) return kept;
    fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
    if (!(std::ofstream(file) << fresh << std::endl)) {  // NOLINT(performance-avoid-endl): flushes
      throw Error::failed("cannot write " + file.string());
    }
  } catch (const std::runtime_error& error) {
    spdlog::info("the page's token lasts only for this run: {}", error.what());
  }
  return fresh;
}

}  // namespace reprise::cli
