#pragma once

#include <stdexcept>

namespace beamsift {

// One input cannot be searched. The others still can.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The input is sound, but its search does not fit the memory allowed. It may on another run.
struct MemoryError : InputError {
  using InputError::InputError;
};

// The command line or the configuration is wrong.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The GPU is absent or has failed. Nothing more can run on it.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace beamsift
