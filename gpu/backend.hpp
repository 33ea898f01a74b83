#pragma once

#include <memory>

#include "pipeline/backend/backend.hpp"

namespace beamsift::gpu {

// The first visible card. Throws DeviceError, with the cause, if there is none that this build can use.
std::unique_ptr<Backend> make_backend();

}  // namespace beamsift::gpu
