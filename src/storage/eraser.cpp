#include "storage/eraser.h"

#include "storage/disk/folder_worker.h"
#include "storage/model_fingerprint.h"
#include "storage/old_engines.h"
#include "storage/s3/uploader.h"

namespace reprise::storage {

Position Eraser::last_fork(TokenView tokens, Scope scope, Position limit) {
  Position fork = 0;
  run_on_writer([&] {
    fork = worker_.folder().lookup().last_fork(within(scope, worker_.root()), tokens, limit);
  });
  return fork;
}

void Eraser::erase(TokenView tokens, Scope scope, Position keep, std::optional<Block> head,
                   Key conversation) {
  if (head) head->producers |= fingerprint_.producers();
  RootedPaths paths;
  std::vector<Key> notes;
  const auto erase_under = [&](Key root, const std::optional<Block>& replacement) {
    std::ranges::move(erase_from_folder(within(scope, root), tokens, keep, replacement),
                      std::back_inserter(paths));
  };
  run_on_writer([&] {
    erase_under(worker_.root(), head);
    for (const Key root : old_engines_.roots()) erase_under(root, std::nullopt);
    if (conversation != Key()) notes = worker_.folder().erase_notes(conversation);
  });
  if (bucket_ == nullptr || !worker_.has_root()) return;

  const Key root = within(scope, worker_.root());
  // An upload that is under way could otherwise put an object back after it was erased.
  uploader_->wait(notes);
  paths.emplace_back(root, copy_of(tokens));
  erase_from_bucket({std::move(paths), keep, std::move(notes)});
  // An object that crossed `keep` is gone as a whole, so the part that stays is uploaded again.
  if (keep > 0) uploader_->add(root, copy_of(tokens.first(keep)));
}

void Eraser::erase_later(Tokens tokens, Scope scope) {
  worker_.queue(0, [this, scope, tokens = std::move(tokens)] {
    if (!worker_.has_root() || worker_.folder().budget() == 0) return false;
    const Key own_root = within(scope, worker_.root());
    RootedPaths paths = erase_from_folder(own_root, tokens, 0, std::nullopt);
    if (bucket_ == nullptr) return true;
    paths.emplace_back(own_root, tokens);
    uploader_->wait();  // It could otherwise still send an entry whose file it has open.
    for (const auto& [root, path] : paths) bucket_->erase(root, path, 0, {});
    return true;
  });
}

// Waits for `work`, and throws if it fails twice. The first failure may be a damaged index, which
// the writer rebuilds before the second try.
void Eraser::run_on_writer(const std::function<void()>& work) {
  std::string failure;
  const auto task = [&] {
    try {
      if (worker_.folder().is_blank()) return true;
      if (!worker_.has_root()) throw Error::failed("the model's files could not be hashed");
      worker_.folder().repair();
      work();
      return true;
    } catch (const std::exception& error) {
      failure = error.what();
      throw;
    }
  };
  if (worker_.queue(0, task).get() || worker_.queue(0, task).get()) return;
  throw Error::failed("the conversation is not erased from the disk: " + failure);
}

// Returns the paths to erase from the bucket. A bucket can be listed only along a known path, so
// the folder must say which branches there were.
Eraser::RootedPaths Eraser::erase_from_folder(Key root, TokenView tokens, Position keep,
                                              const std::optional<Block>& head) {
  RootedPaths paths;
  if (bucket_ != nullptr) {
    for (Tokens& path : worker_.folder().lookup().branches(root, tokens, keep))
      paths.emplace_back(root, std::move(path));
  }
  worker_.folder().erase(root, tokens, keep, head);
  return paths;
}

// Earlier erasures that failed are finished first. A retry of one is not added again, so the list
// does not grow while the bucket is down.
void Eraser::erase_from_bucket(BucketErasure erasure) {
  const std::scoped_lock lock(mutex_);
  const auto is_retry_of = [&](const BucketErasure& earlier) {
    return erasure.paths.size() == 1 && erasure.notes.empty() && earlier.keep <= erasure.keep &&
           earlier.paths.back() == erasure.paths.back();
  };
  if (std::ranges::none_of(unfinished_, is_retry_of)) unfinished_.push_back(std::move(erasure));
  for (; !unfinished_.empty(); unfinished_.pop_front()) {
    auto& [paths, keep, notes] = unfinished_.front();
    for (const auto& [root, path] : paths) {
      bucket_->erase(root, path, keep, notes);
      notes.clear();
    }
  }
}

}  // namespace reprise::storage
