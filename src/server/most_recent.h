#pragma once

#include <algorithm>
#include <cstddef>
#include <list>

namespace reprise::server {

// Uses `items` as a small LRU map, whose items have a member `key`. Moves the item with `key` to
// the front, or creates it there, and returns it. Drops the last item if there are more than
// `most`.
template <typename Item>
Item& most_recent(std::list<Item>& items, const decltype(Item::key)& key, std::size_t most) {
  auto item = std::ranges::find(items, key, &Item::key);
  if (item == items.end()) item = items.insert(item, {.key = key});
  items.splice(items.begin(), items, item);
  if (items.size() > most) items.pop_back();
  return *item;
}

}  // namespace reprise::server
