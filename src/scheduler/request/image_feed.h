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

  // Starts to prepare the first image that ends after position `at`, unless an image is still being
  // prepared. `projector` may be null only if there are no files.
  void prepare_next(const engine::Projector* projector, Position at, ThreadPool& decoders);
  // Whether pixels() can answer for the first image that ends after `at` without waiting.
  bool has_prepared(Position at) const { return end_ == next_end(at) && !is_busy(); }
  // Of that file. Throws an Error if there is none, or it could not be prepared.
  const engine::Pixels& pixels() const;

 private:
  Position next_end(Position at) const;
  bool is_busy() const { return pixels_.valid() && !is_ready(pixels_); }

  ImageFiles files_;
  Position end_ = 0;  // of the file in hand
  std::shared_future<engine::Pixels> pixels_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // or its file is not decoded
};

}  // namespace reprise::scheduler
