#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/download/hub.h"

namespace reprise::cli {

// One repository's folder in the download cache that huggingface_hub and llama.cpp share:
//   models--OWNER--REPO/blobs/HASH              a file's content, once it is whole
//   models--OWNER--REPO/snapshots/COMMIT/PATH   a link to its blob
//   models--OWNER--REPO/refs/main               the latest commit
class HubCache {
 public:
  HubCache(std::filesystem::path root, const std::string& repository);

  // The models of all repositories. One may come twice.
  static std::vector<HubModel> list(const std::filesystem::path& root);

  // These three create the folder that their path is in.
  std::filesystem::path blob(const HubFile& file) const;
  std::filesystem::path lock(const HubFile& file) const;
  std::filesystem::path snapshot(const std::string& commit, const HubFile& file) const;

  // Puts a whole blob into a snapshot. Hold the file's lock.
  void link(const std::string& commit, const HubFile& file) const;
  void set_latest(const std::string& commit) const;
  // Deletes the earlier versions of the files that `commit` now has whole, unless a branch or a tag
  // in refs/ names their snapshot. It never throws: a file that cannot be deleted stays.
  void remove_replaced(const std::string& commit, const HubChoice& choice) const;

  ModelFiles paths(const std::string& commit, const HubChoice& choice) const;
  // From the newest snapshot that has a whole model.
  std::optional<ModelFiles> find(const std::string& quant, HubWanted wanted) const;

 private:
  std::filesystem::path root_;
  std::string name_;
};

}  // namespace reprise::cli
