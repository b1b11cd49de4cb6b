#pragma once

#include <future>
#include <utility>

#include "base/image.h"
#include "base/thread_pool.h"
#include "engine/vision/projector.h"

namespace reprise::scheduler {

// Decodes and resizes a request's images, off the engine's thread and one at a time. So an image
// that is cached costs nothing, and a prompt with hundreds holds the pixels of one.
class ImageFeed {
 public:
  explicit ImageFeed(ImageFiles files) : files_(std::move(files)) {}

  const ImageFiles& files() const { return files_; }

  // Turns to the first file that a reader at `at` still needs. Returns false while that is being
  // prepared. `projector` may be null only if there are no files.
  bool look_ahead(const engine::Projector* projector, Position at, ThreadPool& decoders);
  // Of that file. Throws an Error if there is none, or it could not be prepared.
  const engine::Pixels& pixels() const;

 private:
  ImageFiles files_;
  Position end_ = 0;  // of the file in hand
  std::shared_future<engine::Pixels> pixels_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // or its file is not decoded
};

}  // namespace reprise::scheduler
