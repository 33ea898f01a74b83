#pragma once

// The entry to the CPU back end.

#include <memory>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift::cpu {

// Makes a back end that runs its loops on `pool`, with the best SIMD instructions that this CPU has. The pool
// must outlive the back end and its queues.
std::unique_ptr<Backend> make_backend(ThreadPool& pool);

}  // namespace beamsift::cpu
