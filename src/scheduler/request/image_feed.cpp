#include "scheduler/request/image_feed.h"

#include <chrono>

#include "base/error.h"

namespace reprise::scheduler {

// Where the first image that ends after `at` ends, or 0 if there is none.
Position ImageFeed::next_end(Position at) const {
  const auto next = files_.upper_bound(at);
  return next == files_.end() ? 0 : next->first;
}

void ImageFeed::prepare_next(const engine::Projector* projector, Position at,
                             ThreadPool& decoders) {
  if (is_busy() || end_ == next_end(at)) return;
  end_ = next_end(at);
  pixels_ = {};
  if (end_ == 0) return;
  pixels_ = decoders.submit([projector, file = files_.at(end_), feed = std::weak_ptr(alive_)] {
    return feed.expired() ? engine::Pixels() : projector->prepare(file());
  });
}

const engine::Pixels& ImageFeed::pixels() const {
  if (!pixels_.valid()) throw Error::failed("an image of this conversation has left the cache");
  return pixels_.get();
}

}  // namespace reprise::scheduler
