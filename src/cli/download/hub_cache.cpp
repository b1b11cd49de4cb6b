#include "cli/download/hub_cache.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <utility>
#include <vector>

#include "base/error.h"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;

fs::path with_folder(fs::path path) {
  fs::create_directories(path.parent_path());
  return path;
}

std::vector<HubFile> files_in(const fs::path& snapshot) {
  std::vector<HubFile> files;
  for (const auto& entry : fs::recursive_directory_iterator(snapshot)) {
    if (!entry.is_regular_file()) continue;
    files.push_back({.path = entry.path().lexically_relative(snapshot).generic_string()});
  }
  return files;
}

}  // namespace

HubCache::HubCache(fs::path root, const std::string& repository)
    : root_(std::move(root)), name_("models--" + repository) {
  name_.replace(name_.find('/'), 1, "--");
}

std::vector<HubModel> HubCache::list(const fs::path& root) {
  constexpr std::string_view kPrefix = "models--";
  std::vector<HubModel> models;
  std::error_code absent;
  for (const fs::path& folder : fs::directory_iterator(root, absent)) {
    std::string repository = folder.filename().string();
    const std::size_t slash = repository.find("--", kPrefix.size());
    if (!repository.starts_with(kPrefix) || slash == std::string::npos) continue;
    repository = repository.replace(slash, 2, "/").substr(kPrefix.size());
    for (const auto& snapshot : fs::directory_iterator(folder / "snapshots", absent)) {
      if (!snapshot.is_directory()) continue;
      for (const HubFile& file : files_in(snapshot)) {
        if (starts_a_model(file)) models.push_back({repository, quant_of(file)});
      }
    }
  }
  return models;
}

fs::path HubCache::blob(const HubFile& file) const {
  return with_folder(root_ / name_ / "blobs" / file.blob);
}

fs::path HubCache::lock(const HubFile& file) const {
  return with_folder(root_ / ".locks" / name_ / (file.blob + ".lock"));
}

fs::path HubCache::snapshot(const std::string& commit, const HubFile& file) const {
  return with_folder(root_ / name_ / "snapshots" / commit / file.path);
}

void HubCache::link(const std::string& commit, const HubFile& file) const {
  const fs::path place = snapshot(commit, file);
  fs::remove(place);
  std::error_code no_links;
  fs::create_symlink(blob(file).lexically_relative(place.parent_path()), place, no_links);
  if (no_links) fs::create_hard_link(blob(file), place, no_links);  // as on Windows
  if (no_links) fs::rename(blob(file), place);  // as on exFAT; the other tools do the same
}

void HubCache::set_latest(const std::string& commit) const {
  std::ofstream(with_folder(root_ / name_ / "refs" / "main")) << commit;
}

ModelFiles HubCache::paths(const std::string& commit, const HubChoice& choice) const {
  const auto path = [&](const std::optional<HubFile>& file) {
    return file ? snapshot(commit, *file) : fs::path();
  };
  return {path(choice.shards.front()), path(choice.projector), path(choice.draft)};
}

std::optional<ModelFiles> HubCache::find(const std::string& quant, HubWanted wanted) const {
  std::string latest;
  std::ifstream(root_ / name_ / "refs" / "main") >> latest;
  std::error_code absent;
  std::vector<fs::path> snapshots(fs::directory_iterator(root_ / name_ / "snapshots", absent), {});
  std::erase_if(snapshots, [](const fs::path& path) { return !fs::is_directory(path); });
  std::ranges::sort(snapshots, std::greater(), [&](const fs::path& path) {
    return std::pair(path.filename() == latest, fs::last_write_time(path));
  });

  for (const fs::path& snapshot : snapshots) {
    try {
      return paths(snapshot.filename().string(), choose_files(files_in(snapshot), quant, wanted));
    } catch (const Error&) {
      continue;  // a snapshot holds only what was downloaded while it was the latest
    }
  }
  return std::nullopt;
}

}  // namespace reprise::cli
