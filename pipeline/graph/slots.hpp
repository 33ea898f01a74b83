#pragma once

#include <memory>
#include <stdexcept>

#include "pipeline/core/range.hpp"
#include "pipeline/graph/bounded_queue.hpp"

namespace beamsift {

// Ends a wait after another stage has failed. That stage's error is the one reported.
struct Aborted : std::runtime_error {
  Aborted() : std::runtime_error("the search was aborted") {}
};

// A slot is room for the calibrated samples of all beams. The calibrating stage takes a free one, fills it,
// and gives copies of its lease to the tasks that search it. So calibration waits when the searching falls
// behind. Safe from any thread.
class Slots {
 public:
  // Points to the slot's number. The slot is free again once the last copy is gone, which must be before the
  // Slots are.
  using Lease = std::shared_ptr<const Index>;

  explicit Slots(Index count) : free_(count) {
    for (Index slot = 0; slot < count; ++slot) free_.push(slot);
  }

  // Waits for a free slot. Throws Aborted after abort().
  Lease take() {
    const std::optional<Index> slot = free_.pop();
    if (!slot) throw Aborted();
    auto number = std::make_shared<const Index>(*slot);
    return {number.get(), [this, number](const Index*) { free_.push(*number); }};
  }

  void abort() { free_.abort(); }

 private:
  BoundedQueue<Index> free_;
};

}  // namespace beamsift
