#pragma once

// Passes a list of any length through a fixed array in a back end's memory.

#include <span>

#include "pipeline/device/device_queue.hpp"

namespace beamsift {

// Uploads the items to `room`, up to `capacity` at a time, and calls apply(count) after each upload. `apply`
// must do its work on the same queue, whose order keeps the next batch from overwriting this one too soon.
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
