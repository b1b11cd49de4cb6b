#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/download/hub.h"

namespace reprise::cli {

// One repository's folder in the download cache that huggingface_hub and llama.cpp share. It is
// only a pair of paths, and does no network I/O. File system errors are thrown unless a comment
// says otherwise. The layout is:
//   models--OWNER--REPO/blobs/HASH              a file's content, once it is whole
//   models--OWNER--REPO/snapshots/COMMIT/PATH   a link to its blob
//   models--OWNER--REPO/refs/main               the latest commit
class HubCache {
 public:
  HubCache(std::filesystem::path root, const std::string& repository);

  // The models of all repositories under `root`. A model that is in several snapshots is listed
  // once for each.
  static std::vector<HubModel> list(const std::filesystem::path& root);

  // These return the path of a file's content, of its lock, and of its link in a snapshot. Each
  // creates the path's parent folder.
  std::filesystem::path blob(const HubFile& file) const;
  std::filesystem::path lock(const HubFile& file) const;
  std::filesystem::path snapshot(const std::string& commit, const HubFile& file) const;

  // Adds a completely downloaded blob to a snapshot. The caller must hold the file's lock.
  void link(const std::string& commit, const HubFile& file) const;
  void set_latest(const std::string& commit) const;
  // Frees the space of files that `commit` has replaced, by deleting their versions in other
  // snapshots. A snapshot that a branch or a tag in refs/ names is kept. The files of `choice` must
  // be complete in `commit`. It does not throw: a file that cannot be deleted stays.
  void remove_replaced(const std::string& commit, const HubChoice& choice) const;

  ModelFiles paths(const std::string& commit, const HubChoice& choice) const;
  // Looks for a model without asking the hub. Returns the files in the newest snapshot that has all
  // of the model's shards.
  std::optional<ModelFiles> find(const std::string& quant, HubWanted wanted) const;

 private:
  std::filesystem::path root_;
  std::string name_;  // models--OWNER--REPO
};

}  // namespace reprise::cli
