#include "scheduler/slots/slots.h"

#include <utility>

#include "base/error.h"

namespace reprise::scheduler {
namespace {

constexpr std::size_t kDroppedBits = std::size_t{1} << 23U;

std::size_t dropped_bit(int number, Scope scope) {
  return combine(scope, {.low = static_cast<std::uint64_t>(number)}).low % kDroppedBits;
}

std::size_t slot_bytes(const Slot& slot) {
  constexpr std::size_t kOverhead = 320;  // the bytes of a slot's list node and map node
  return (slot.tokens.size() * sizeof(Token)) + kOverhead;
}

}  // namespace

void Slots::assign(int number, Scope scope, Slot slot) {
  if (const auto old = places_.find({number, scope}); old != places_.end()) remove(old->second);
  bytes_ += slot_bytes(slot);
  slots_.push_front({number, scope, std::move(slot)});
  places_[{number, scope}] = slots_.begin();
  if (std::ssize(slots_) > count_) std::next(slots_.begin(), count_)->slot.images.clear();
  while (bytes_ > most_bytes_ && std::ssize(slots_) > count_) {
    dropped_.resize(kDroppedBits);
    dropped_[dropped_bit(slots_.back().number, slots_.back().scope)] = true;
    remove(std::prev(slots_.end()));
  }
}

void Slots::erase(TokenView tokens, Scope scope, Position keep) {
  for (NumberedSlot& one : slots_) {
    const bool is_in_scope = scope_with_scales(one.scope, one.slot.scales) == scope;
    if (is_in_scope && common_prefix(one.slot.tokens, tokens) > keep)
      bytes_ -= slot_bytes(std::exchange(one.slot, {})) - slot_bytes({});
  }
}

void Slots::clear() {
  slots_.clear();
  places_.clear();
  dropped_.clear();
  bytes_ = 0;
}

Slot Slots::at(int number, Scope scope) const {
  if (const auto found = places_.find({number, scope}); found != places_.end())
    return found->second->slot;
  if (dropped_.empty() || !dropped_[dropped_bit(number, scope)]) return {};
  throw Error::failed(
      "the server no longer knows this slot's conversation; send that again with this id_slot");
}

void Slots::remove(Place place) {
  bytes_ -= slot_bytes(place->slot);
  places_.erase({place->number, place->scope});
  slots_.erase(place);
}

}  // namespace reprise::scheduler
