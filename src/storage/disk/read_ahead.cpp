#include "storage/disk/read_ahead.h"

#include <spdlog/spdlog.h>

#include <fstream>
#include <vector>

#include "base/os/files.h"
#include "base/os/memory.h"
#include "storage/disk/folder.h"

namespace reprise::storage {
namespace {

// The model's latest checkpoint and latest span, and all spans below them.
constexpr const char* kLastConversation = R"sql(
  WITH RECURSIVE
    own(name) AS (
      SELECT name FROM labels WHERE model = ?
      UNION SELECT entries.name FROM entries JOIN own ON parent = own.name),
    tips(name, place) AS (
      SELECT name, row_number() OVER (PARTITION BY is_checkpoint ORDER BY used DESC, last DESC)
      FROM entries JOIN own USING (name)),
    path(name) AS (
      SELECT name FROM tips WHERE place = 1
      UNION SELECT parent FROM entries JOIN path USING (name))
  SELECT name, bytes FROM entries JOIN path USING (name) ORDER BY last)sql";

}  // namespace

std::vector<std::filesystem::path> last_conversation(const std::filesystem::path& folder,
                                                     const std::string& model) {
  const std::filesystem::path home = state_folder_in(folder);
  Database index(home / "index", /*writes=*/false);
  auto room = static_cast<std::int64_t>(available_memory() / 2);
  std::vector<std::filesystem::path> files;
  for (SqlRows rows = index.query(kLastConversation, std::as_bytes(std::span(model)));
       rows.next();) {
    room -= rows.number(1);
    if (room >= 0) files.push_back(home / (rows.key(0).hex() + ".entry"));
  }
  return files;
}

void read_last_conversation(const std::filesystem::path& folder, const std::string& model,
                            const std::stop_token& stop) try {
  std::vector<char> buffer(std::size_t{1} << 20U);
  const std::vector<std::filesystem::path> files = last_conversation(folder, model);
  spdlog::debug("reading {} entries ahead", files.size());
  for (const std::filesystem::path& path : files) {
    std::ifstream file = open_for_reading(path);
    while (!stop.stop_requested() && file.read(buffer.data(), std::ssize(buffer))) {
    }
  }
} catch (const std::exception& error) {
  spdlog::debug("no conversation is read ahead: {}", error.what());
}

}  // namespace reprise::storage
