#include "app/machine.hpp"

#include <sched.h>
#include <spdlog/spdlog.h>

#include "cpu/backend.hpp"
#include "gpu/backend.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::app {

std::unique_ptr<Backend> make_gpu_backend([[maybe_unused]] const std::vector<int>& cards) {
#ifdef BEAMSIFT_CUDA
  return gpu::make_backend(cards);
#else
  throw DeviceError("no usable GPU: this beamsift was built without CUDA");
#endif
}

int thread_count(Index requested) {
  if (requested > 0) return static_cast<int>(requested);
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

Machine::Machine(const config::Config& config) : pool(thread_count(config.threads)) {
  if (config.backend != config::BackendChoice::cpu) {
    try {
      backend = make_gpu_backend(config.gpus);
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& error) {
      if (config.backend == config::BackendChoice::gpu) throw;
      spdlog::info("{}", error.what());
    }
  }
  if (!backend) backend = cpu::make_backend(pool);
  spdlog::info("back end: {} ({})", backend->name(), backend->device());
}

}  // namespace beamsift::app
