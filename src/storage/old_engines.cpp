#include "storage/old_engines.h"

#include "base/image.h"
#include "storage/disk/folder_worker.h"
#include "storage/model_fingerprint.h"

namespace reprise::storage {

void OldEngines::discover(const ModelFingerprint& fingerprint) {
  // The hashes of files are among these keys too. One from another model gives a root that has no
  // entries, which does no harm.
  for (const Key engine : worker_.query_index([](Index& index) { return index.noted_keys(); })) {
    if (const std::optional<Key> root = fingerprint.root_under(engine)) roots_.push_back(*root);
  }
}

Position OldEngines::covered(TokenView tokens, Scope scope) const {
  Position most = 0;
  for (const Key root : roots_)
    most = std::max(most, worker_.folder().lookup().find(within(scope, root), tokens).covered());
  return most;
}

std::future<std::vector<Tokens>> OldEngines::find_conversations(Scope scope,
                                                                Position most_tokens) const {
  return worker_.queue(0, [this, scope, most_tokens] {
    const FolderLookup& lookup = worker_.folder().lookup();
    std::vector<Tokens> paths;
    for (const Key root : roots_) {
      paths = lookup.recent_paths(within(scope, root), most_tokens);
      if (!paths.empty()) break;
    }
    for (Tokens& path : paths) path.resize(next_image(path, 0));
    // Leave out what the current engine has stored again already.
    std::erase_if(paths, [&](const Tokens& path) {
      return lookup.find(within(scope, worker_.root()), path).covered() == length(path);
    });
    return paths;
  });
}

}  // namespace reprise::storage
