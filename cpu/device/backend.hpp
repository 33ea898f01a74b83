#pragma once

#include <memory>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift::cpu {

std::unique_ptr<Backend> make_backend(ThreadPool& pool);

}  // namespace beamsift::cpu
