#include "cli/download/hub_cache.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;

fs::path create_parent_folder(fs::path path) {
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

// Whether two paths lead to one file, through symbolic or hard links. False if either is missing.
bool is_same_file(const fs::path& first, const fs::path& second) {
  std::error_code absent;
  return fs::equivalent(first, second, absent);
}

std::set<std::string> named_commits(const fs::path& refs) {
  std::set<std::string> commits;
  for (const HubFile& ref : files_in(refs)) {
    std::string commit;
    std::ifstream(refs / ref.path) >> commit;
    commits.insert(commit);
  }
  return commits;
}

// Removes a file from its snapshot, and deletes its blob unless another snapshot links to that too.
void remove_with_blob(const fs::path& repository, const fs::path& file) {
  fs::path blob;
  for (const fs::path& candidate : fs::directory_iterator(repository / "blobs")) {
    if (is_same_file(candidate, file)) blob = candidate;
  }
  if (!fs::remove(file)) return;
  for (const fs::path& other : fs::recursive_directory_iterator(repository / "snapshots")) {
    if (is_same_file(other, blob)) return;
  }
  if (!blob.empty()) fs::remove(blob);
  spdlog::info("deleted {}, which a newer version replaces", file.string());
}

// Removes from the snapshot `old` the files of `choice` that `latest` has replaced. On a file
// system without links, such as exFAT, each snapshot has a copy of its own, so even an unchanged
// file counts as replaced.
void remove_from_snapshot(const fs::path& repository, const fs::path& old, const fs::path& latest,
                          const HubChoice& choice) {
  const auto is_replaced = [&](const HubFile& file) {
    return fs::exists(old / file.path) && !is_same_file(old / file.path, latest / file.path);
  };
  if (std::ranges::any_of(choice.shards, is_replaced)) {
    for (const HubFile& shard : choice.shards) remove_with_blob(repository, old / shard.path);
  }
  // If the old snapshot has another quantisation, that model still needs the projector and the
  // draft.
  for (const HubFile& file : files_in(old)) {
    if (starts_a_model(file) && !is_same_file(old / file.path, latest / file.path)) return;
  }
  for (const HubFile& file : choice.all()) {
    if (is_replaced(file)) remove_with_blob(repository, old / file.path);
  }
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
  return create_parent_folder(root_ / name_ / "blobs" / file.blob);
}

fs::path HubCache::lock(const HubFile& file) const {
  return create_parent_folder(root_ / ".locks" / name_ / (file.blob + ".lock"));
}

fs::path HubCache::snapshot(const std::string& commit, const HubFile& file) const {
  return create_parent_folder(root_ / name_ / "snapshots" / commit / file.path);
}

void HubCache::link(const std::string& commit, const HubFile& file) const {
  const fs::path place = snapshot(commit, file);
  fs::remove(place);
  std::error_code no_links;
  fs::create_symlink(blob(file).lexically_relative(place.parent_path()), place, no_links);
  // Windows often forbids symlinks.
  if (no_links) fs::create_hard_link(blob(file), place, no_links);
  // ExFAT has no links; the hub's own tools do the same.
  if (no_links) fs::rename(blob(file), place);
}

void HubCache::set_latest(const std::string& commit) const {
  std::ofstream(create_parent_folder(root_ / name_ / "refs" / "main")) << commit;
}

void HubCache::remove_replaced(const std::string& commit, const HubChoice& choice) const try {
  const fs::path repository = root_ / name_;
  const std::set<std::string> kept = named_commits(repository / "refs");
  for (const fs::path& old : fs::directory_iterator(repository / "snapshots")) {
    const std::string name = old.filename().string();
    if (name == commit || kept.contains(name) || !fs::is_directory(old)) continue;
    remove_from_snapshot(repository, old, repository / "snapshots" / commit, choice);
  }
} catch (const fs::filesystem_error& error) {
  spdlog::info("an earlier download stays: {}", error.what());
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
