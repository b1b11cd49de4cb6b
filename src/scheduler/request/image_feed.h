#pragma once

#include <future>
#include <utility>

#include "base/image.h"
#include "base/thread_pool.h"
#include "engine/vision/projector.h"

namespace reprise::scheduler {

// Prepares (decodes and resizes) a request's images on a thread pool, one at a time, as the prefill
// comes to them. So an image whose state is cached costs nothing, and a prompt with hundreds of
// images holds the pixels of only one.
//
// RequestState owns it, and only the engine's thread calls it. pixels() throws an image's error.
class ImageFeed {
 public:
  explicit ImageFeed(ImageFiles files) : files_(std::move(files)) {}

  const ImageFiles& files() const { return files_; }

  // Starts to prepare the first image that ends after position `at`, unless an image is still being
  // prepared. `projector` may be null only if there are no files.
  void prepare_next(const engine::Projector* projector, Position at, ThreadPool& decoders);
  // Whether pixels() can answer for the first image that ends after `at` without waiting.
  bool has_prepared(Position at) const { return end_ == next_end(at) && !is_busy(); }
  // Returns the image that prepare_next() last started, and waits for it if necessary. Throws an
  // Error if there is no file for it, or if it could not be prepared.
  const engine::Pixels& pixels() const;

 private:
  Position next_end(Position at) const;
  bool is_busy() const { return pixels_.valid() && !is_ready(pixels_); }

  ImageFiles files_;
  Position end_ = 0;  // where the image of `pixels_` ends in the prompt, or 0
  std::shared_future<engine::Pixels> pixels_;
  // A queued job has a weak pointer to this, and skips its image if the feed has been destroyed.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace reprise::scheduler
