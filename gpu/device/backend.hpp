#pragma once

// The entry to the CUDA back end. Including it needs no CUDA header.

#include <memory>

#include "pipeline/device/backend.hpp"

namespace beamsift::gpu {

// Makes a back end with a worker on each of `cards`, or on every visible card if the list is empty. A card
// that is named more than once gets several workers, which share its memory equally. Throws DeviceError, with
// the cause, if there is no usable GPU or this build has no code for a card. Throws UsageError if a card does
// not exist or cannot have that residency.
std::unique_ptr<Backend> make_backend(std::vector<int> cards, ResidencyKind residency);

}  // namespace beamsift::gpu
