#pragma once

#include <memory>

#include "pipeline/backend/backend.hpp"
#include "pipeline/graph/thread_pool.hpp"

namespace beamsift::cpu {

std::unique_ptr<Backend> make_backend(ThreadPool& pool);

}  // namespace beamsift::cpu
