#include "scheduler/request/image_feed.h"

#include <chrono>

#include "base/error.h"

namespace reprise::scheduler {

bool ImageFeed::look_ahead(const engine::Projector* projector, Position at, ThreadPool& decoders) {
  if (pixels_.valid() && !is_ready(pixels_)) return false;
  const auto next = files_.upper_bound(at);
  const Position end = next == files_.end() ? 0 : next->first;
  if (std::exchange(end_, end) == end) return true;
  pixels_ = {};
  if (next == files_.end()) return true;
  pixels_ = decoders.submit([projector, file = next->second, feed = std::weak_ptr(alive_)] {
    return feed.expired() ? engine::Pixels() : projector->prepare(file());
  });
  return false;
}

const engine::Pixels& ImageFeed::pixels() const {
  if (!pixels_.valid()) throw Error::failed("an image of this conversation has left the cache");
  return pixels_.get();
}

}  // namespace reprise::scheduler
