#include "cli/owner_token.h"

#include <openssl/rand.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/key.h"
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

void set_owner_token(const Settings& settings, server::ServerOptions& server) {
  namespace fs = std::filesystem;
  if (!server.keys.empty()) return;
  server.owner_token = new_token();
  try {
    const fs::path folder = cache_folder(settings);
    create_private_folder(folder);
    const fs::path file = folder / "token";
    // Servers that start together must agree on one token.
    const FileLock lock(file, FileLock::kPrivate);
    std::string kept;
    std::ifstream(file) >> kept;
    // A stored token is reused only if other users cannot read it. Otherwise it is replaced.
    if (is_private(file) && Key::from_hex(kept)) {
      server.owner_token = kept;
    } else {
      make_private_or_throw(file);
      if (!(std::ofstream(file) << server.owner_token << '\n' << std::flush))
        throw Error::failed("cannot write " + file.string());
    }
    server.token_file = file.string();
  } catch (const std::runtime_error& error) {
    spdlog::info("the page's token lasts only for this run: {}", error.what());
  }
}

}  // namespace reprise::cli
