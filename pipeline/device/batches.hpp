#pragma once

#include <span>

#include "pipeline/device/device_queue.hpp"

namespace beamsift {

// Uploads the items to `room`, up to `capacity` at a time, and calls `apply` with the count of each batch.
template <class Item, class Apply>
void in_batches(DeviceQueue& queue, std::span<const Item> items, Item* room, Index capacity,
                const Apply& apply) {
  for (Index first = 0; first < std::ssize(items); first += capacity) {
    const Index count = std::min(capacity, std::ssize(items) - first);
    queue.upload(room, &items[first], count * Index{sizeof(Item)});
    apply(count);
  }
}

}  // namespace beamsift
