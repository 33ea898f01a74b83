#pragma once

#include <memory>

#include "config/config.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift::app {

// Throws DeviceError, with the cause, if there is no card or this build has no CUDA.
std::unique_ptr<Backend> make_gpu_backend(const std::vector<int>& cards = {0},
                                          ResidencyKind residency = ResidencyKind::explicit_copies);

// `requested`, or if that is 0 the cores that this process may use.
int thread_count(Index requested);

// The threads and the back end that a command runs on. It logs which it took, and warns if it takes the CPU
// on a machine that has a card.
struct Machine {
  explicit Machine(const config::Config& config);

  ThreadPool pool;
  std::unique_ptr<Backend> backend;
};

}  // namespace beamsift::app
