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

// The rooms for calibrated samples, which pass from the calibrating stage to the queues and back.
class Slots {
 public:
  // Its number. The slot is free again once the last copy has gone, which must be before this goes.
  using Lease = std::shared_ptr<const Index>;

  explicit Slots(Index count) : free_(count) {
    for (Index slot = 0; slot < count; ++slot) free_.push(slot);
  }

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
