#pragma once

// The exceptions that beamsift reports to its user. The type says how much has failed, and the message says
// why.

#include <stdexcept>

namespace beamsift {

// One input cannot be searched. Other inputs still can.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The input is sound, but its search does not fit the memory allowed. It may fit on another run.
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
