#pragma once

#include <memory>

#include "pipeline/device/backend.hpp"

namespace beamsift::gpu {

// A worker on each of those visible cards, or on all if none is named. A card may be named more than once.
// Throws DeviceError, with the cause, if there is none that this build can use, and UsageError if a card is
// not there or cannot have that residency.
std::unique_ptr<Backend> make_backend(std::vector<int> cards, ResidencyKind residency);

}  // namespace beamsift::gpu
