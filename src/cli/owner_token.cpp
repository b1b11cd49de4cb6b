#include "cli/owner_token.h"

#include <openssl/rand.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/key.h"
#include "base/os/failure.h"
#include "base/os/file_lock.h"
#include "base/os/files.h"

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
    create_private_folder(folder);
    const fs::path file = folder / "token";
    const FileLock lock(file, FileLock::kPrivate);  // servers that start together agree
    std::string kept;
    std::ifstream(file) >> kept;
    if (is_private(file) && Key::from_hex(kept)) return kept;
    if (!make_private(file))
      throw system_failure("cannot keep other users out of " + file.string());
    if (!(std::ofstream(file) << fresh << std::endl)) {  // NOLINT(performance-avoid-endl): flushes
      throw Error::failed("cannot write " + file.string());
    }
  } catch (const std::runtime_error& error) {
    spdlog::info("the page's token lasts only for this run: {}", error.what());
  }
  return fresh;
}

}  // namespace reprise::cli
